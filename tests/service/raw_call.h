#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <string>

#include "kernels/core/status.h"
#include "wire/byte_buffer.h"

namespace headrace::testing {

// Sends one message to any method, and returns the first that comes back.
inline absl::StatusOr<std::string> RawCall(const std::string& address, const std::string& method,
                                           const std::string& request) {
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call =
      grpc::GenericStub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))
          .PrepareUnaryCall(&context, method, wire::ToByteBuffer(absl::Cord(request)), &queue);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  RETURN_IF_ERROR(wire::FromGrpcStatus(status));
  return std::string(wire::TakeCord(reply));
}

}  // namespace headrace::testing
