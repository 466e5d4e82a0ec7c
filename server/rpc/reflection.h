// Describing the server's services to clients that lack the protos.
#pragma once

#include "grpc/reflection/v1/reflection.pb.h"

namespace headrace {

grpc::reflection::v1::ServerReflectionResponse Reflect(
    const grpc::reflection::v1::ServerReflectionRequest& request);

}  // namespace headrace
