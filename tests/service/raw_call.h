// Calls to any method, in bytes.
#pragma once

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <string>

#include "kernels/core/status.h"
#include "wire/byte_buffer.h"

namespace headrace::testing {

// Sends one message, and reads those that come back.
class RawStream {
 public:
  RawStream(const std::string& address, const std::string& method, const std::string& request)
      : stream_(grpc::GenericStub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))
                    .PrepareCall(&context_, method, &queue_)) {
    stream_->StartCall(this);
    if (!Await()) return;
    stream_->WriteLast(wire::ToByteBuffer(absl::Cord(request)), {}, this);
    Await();
  }

  // The next message, or the error that came in its place.
  absl::StatusOr<std::string> Next() {
    grpc::ByteBuffer reply;
    stream_->Read(&reply, this);
    if (Await()) return std::string(wire::TakeCord(reply));
    grpc::Status status;
    stream_->Finish(&status, this);
    Await();
    RETURN_IF_ERROR(wire::FromGrpcStatus(status));
    return absl::OutOfRangeError("the stream has ended");
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

inline absl::StatusOr<std::string> RawCall(const std::string& address, const std::string& method,
                                           const std::string& request) {
  return RawStream(address, method, request).Next();
}

}  // namespace headrace::testing
