#include "server/grpc_log/adopt.h"

namespace headrace {

// From 1.65 on, gRPC logs through Abseil, which writes to standard error in a format of its own.
void AdoptGrpcLog() {}

}  // namespace headrace
