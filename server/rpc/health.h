// The calls of grpc.health.v1.Health.
#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <atomic>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"

namespace headrace {

// Says SERVING of the server and of Compute, until it goes unready for good. Must outlive its
// calls. Thread-safe.
//
// A probe has no credential, and gRPC would buffer all of a request that is read. So the request of
// a caller that is not `known` stays unread, and the answer is that for the server.
class Health {
 public:
  grpc::ServerGenericBidiReactor* Check(bool known);
  grpc::ServerGenericBidiReactor* Watch(bool known);

  void GoUnready();

 private:
  class Question;
  class CheckCall;
  class WatchCall;

  std::atomic<bool> ready_ = true;
  absl::Mutex mutex_;  // Also guards the state of every WatchCall.
  absl::flat_hash_set<WatchCall*> watchers_;
};

}  // namespace headrace
