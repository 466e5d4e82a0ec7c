// The one state machine behind every method.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>

#include <functional>
#include <memory>

#include "server/ops/methods.h"

namespace headrace {

// What a completion queue hands back.
class Event {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Event() = default;
};

using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

// One method on one completion queue.
struct Endpoint {
  const RpcMethod& method;
  Services& services;

  // Asks gRPC for the method's next call. It fills the buffer unless the requests are a stream.
  std::function<void(grpc::ServerContext&, grpc::ByteBuffer&, RawStream&, Event&)> request;

  // Every call holds a copy, so that the server can tell when the last has gone.
  std::weak_ptr<void> life;
};

// Waits for one call on `endpoint`, and for another once that has arrived.
void AwaitCall(const Endpoint& endpoint);

}  // namespace headrace
