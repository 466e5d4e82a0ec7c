// The one state machine behind every method.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>

#include <functional>
#include <list>
#include <memory>

#include "server/ops/methods.h"
#include "server/rpc/intake.h"

namespace headrace {

// What a completion queue hands back.
class Event {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Event() = default;
};

using RawStream = grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

class ServerCall;

// The calls that are in progress on one completion queue. Thread-safe.
class CallList {
 public:
  using Place = std::list<std::weak_ptr<ServerCall>>::iterator;

  Place Add(std::weak_ptr<ServerCall> call);
  void Remove(Place place);
  int64_t size() const;

  // Cancels the calls whose client has owed them a message, or left one unread, since `time`.
  void DropStalledSince(absl::Time time) const;

 private:
  mutable absl::Mutex mutex_;
  std::list<std::weak_ptr<ServerCall>> calls_ ABSL_GUARDED_BY(mutex_);
};

// One method on one completion queue.
struct Endpoint {
  const RpcMethod& method;
  Services& services;
  CallList& calls;
  Intake& intake;

  // Says who is calling, or why the call is not served, before any of it is read.
  std::function<absl::StatusOr<Caller>(const grpc::ServerContext&)> accept;

  // Asks gRPC for the method's next call.
  std::function<void(grpc::ServerContext&, RawStream&, Event&)> request;

  // Every call holds a copy, so that the server can tell when the last has gone.
  std::weak_ptr<void> life;

  absl::Duration slow_call;  // One that takes this long is logged.
};

// Waits for one call on `endpoint`, and for another once that has arrived.
void AwaitCall(const Endpoint& endpoint);

}  // namespace headrace
