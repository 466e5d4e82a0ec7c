#include "wire/polling.h"

#include <atomic>
#include <thread>

#include "absl/time/clock.h"

namespace headrace::wire {

bool PollUntil(absl::Time end, grpc::CompletionQueue& queue, Completion& next) {
  static std::atomic_flag taken;
  if (taken.test_and_set()) return false;
  bool came = false;
  while (!came && absl::Now() < end) {
    std::this_thread::yield();
    came = queue.AsyncNext(&next.tag, &next.ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  }
  taken.clear();
  return came;
}

}  // namespace headrace::wire
