// Between gRPC's types and Abseil's. Large pieces of bytes are shared, not copied.
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace headrace::wire {

// Leaves `buffer` empty.
absl::Cord TakeCord(grpc::ByteBuffer& buffer);
grpc::ByteBuffer ToByteBuffer(const absl::Cord& cord);

// Cuts the message short: gRPC would turn a long one into RESOURCE_EXHAUSTED.
grpc::Status ToGrpcStatus(const absl::Status& status);
absl::Status FromGrpcStatus(const grpc::Status& status);

}  // namespace headrace::wire
