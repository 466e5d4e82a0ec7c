#include "server/rpc/event_loop.h"

#include <thread>

#include "absl/time/clock.h"
#include "wire/polling.h"

namespace headrace {
namespace {

constexpr absl::Duration kLongestPoll = absl::Microseconds(500);
constexpr unsigned kLeastCoresToPoll = 4;

}  // namespace

void HandleEvents(grpc::CompletionQueue& queue, const CallList& calls) {
  const bool has_core_to_spare = std::thread::hardware_concurrency() >= kLeastCoresToPoll;
  bool polls = false;
  for (wire::Completion next;; static_cast<Event*>(next.tag)->Complete(next.ok)) {
    const bool between_calls = calls.size() == 0;
    const absl::Time soon = absl::Now() + kLongestPoll;
    if (between_calls && polls && wire::PollUntil(soon, queue, next)) continue;
    if (!queue.Next(&next.tag, &next.ok)) return;
    if (between_calls) polls = has_core_to_spare && absl::Now() < soon;
  }
}

}  // namespace headrace
