#include "server/rpc/event_loop.h"

#include <atomic>
#include <thread>

#include "absl/time/clock.h"

namespace headrace {
namespace {

constexpr absl::Duration kLongestSpin = absl::Microseconds(500);
constexpr unsigned kLeastCoresToSpin = 4;

struct Completion {
  void* event = nullptr;
  bool ok = false;
};

// Returns whether anything came before `end`.
bool Spin(grpc::CompletionQueue& queue, absl::Time end, Completion& next) {
  static const bool kHasCoreToSpare = std::thread::hardware_concurrency() >= kLeastCoresToSpin;
  static std::atomic<bool> taken = false;
  if (!kHasCoreToSpare || taken.exchange(true)) return false;
  bool came = false;
  while (!came && absl::Now() < end) {
    came = queue.AsyncNext(&next.event, &next.ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  }
  taken = false;
  return came;
}

}  // namespace

void HandleEvents(grpc::CompletionQueue& queue, const CallList& calls) {
  bool last_pause_was_short = false;
  for (Completion next;; static_cast<Event*>(next.event)->Complete(next.ok)) {
    const bool between_calls = calls.size() == 0;
    const absl::Time soon = absl::Now() + kLongestSpin;
    if (between_calls && last_pause_was_short && Spin(queue, soon, next)) continue;
    if (!queue.Next(&next.event, &next.ok)) return;
    if (between_calls) last_pause_was_short = absl::Now() < soon;
  }
}

}  // namespace headrace
