// What the calls of gRPC's standard services have in common.
#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include "wire/byte_buffer.h"
#include "wire/codec.h"

namespace headrace {

// A call whose requests are no more than a name or two. Deletes itself once it has ended.
class SmallCall : public grpc::ServerGenericBidiReactor {
 protected:
  // One at a time. OnReadDone follows, and may Decode.
  void Read() { StartRead(&request_); }

  absl::Status Decode(google::protobuf::Message& message) {
    wire::Payloads none;
    return wire::Decode(wire::TakeCord(request_), message, none, {.fields = 64, .bytes = 4 << 10});
  }

  // One at a time. OnWriteDone follows.
  void Write(const google::protobuf::Message& message) {
    reply_ = wire::ToByteBuffer(wire::Encode(message));
    StartWrite(&reply_);
  }

  // Exactly once.
  void End(const absl::Status& status) { Finish(wire::ToGrpcStatus(status)); }

 private:
  void OnDone() final { delete this; }

  grpc::ByteBuffer request_;
  grpc::ByteBuffer reply_;
};

}  // namespace headrace
