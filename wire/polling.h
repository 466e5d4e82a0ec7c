// Waiting for a completion queue without going to sleep.
#pragma once

#include <grpcpp/completion_queue.h>

#include "absl/time/time.h"

namespace headrace::wire {

struct Completion {
  void* tag = nullptr;
  bool ok = false;
};

// Returns whether `next` came before `end`. Waking a core that has gone idle can take longer than a
// small call, above all in a virtual machine. Only one thread of the process polls at a time, and
// the others get false at once.
bool PollUntil(absl::Time end, grpc::CompletionQueue& queue, Completion& next);

}  // namespace headrace::wire
