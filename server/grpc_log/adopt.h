// gRPC's own log. CMake picks the source file by gRPC's version.
#pragma once

namespace headrace {

// Sends gRPC's lines through our log, in its format, where gRPC allows that.
void AdoptGrpcLog();

}  // namespace headrace
