// A call as its handler sees it, and what handlers work with.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/strings/cord.h"
#include "server/scheduling/scheduler.h"
#include "server/store/incoming_tensor.h"
#include "server/store/store.h"
#include "server/telemetry/metrics.h"
#include "wire/codec.h"

namespace headrace {

struct Caller {
  std::string name;  // Who owns what the call stores; empty where no credential is asked for.
  uint64_t connection;
  uint64_t turn;  // Who takes turns in the queue: the name, or else the connection.
};

// Where a compute call's time went, for its line in the log.
struct CallWork {
  const Device* device = nullptr;
  int64_t steps = 0;
  Timing longest;  // For each phase, the most that any step spent in it.
};

// Messages are serialised. Thread-safe. A call's callbacks run one at a time on its serving thread,
// and must not block for long.
class Call {
 public:
  virtual ~Call() = default;

  virtual const Caller& caller() const = 0;

  // Whether the thread that serves this call has no others to serve.
  virtual bool has_thread_to_itself() const = 0;

  // For a stream of requests: passes `next` another one, or nothing once the client has sent all
  // or gone away.
  virtual void Read(absl::AnyInvocable<void(std::optional<absl::Cord>)> next) = 0;

  // For a stream of replies: sends one, and tells `sent` whether the client is still there. Does
  // nothing while an earlier one is on its way, or after Finish.
  virtual void Write(const absl::Cord& message, absl::AnyInvocable<void(bool)> sent) = 0;

  // Ends the call with its last message, or an error. Exactly once. `admission` is held until the
  // message has gone.
  virtual void Finish(absl::StatusOr<absl::Cord> last, Admission admission = {}) = 0;

  // OK unless the client has cancelled, gone away or run out of time.
  virtual absl::Status cancellation() const = 0;

  // Has `cancelled` run, beside any earlier ones, if that happens or has already.
  virtual void OnCancel(absl::AnyInvocable<void(absl::Status)> cancelled) = 0;

  CallWork work;  // Set before Finish, by the thread that calls it.
};

inline constexpr int64_t kMaxMessageBytes = 256 << 20;
inline constexpr int kMaxSteps = 4096;
inline constexpr wire::DecodeLimits kRequestLimits = {.fields = 1 << 18, .bytes = 4 << 20};

// For a limit. It is rounded up, since 0 would read as none.
inline int64_t WholeSeconds(absl::Duration time) {
  return absl::ToInt64Seconds(absl::Ceil(time, absl::Seconds(1)));
}

struct Services {
  std::string version;
  Residency& residency;
  IncomingTensors& incoming;
  Store& store;
  Scheduler& scheduler;
  Metrics& metrics;
  std::vector<std::pair<std::string, int64_t>> limits;  // Those that other layers set.
  ThreadPool planners{2};                               // For the programs that take long to plan.
};

// Stores something for `call`'s caller, and frees it again if they never learn its id.
inline void StoreForCaller(Services& services, Call& call, const std::string& id, Stored stored) {
  call.OnCancel([undo = services.store.Put(call.caller().name, id, std::move(stored))](
                    const absl::Status&) mutable { undo(); });
}

// `request` is the first, in a stream of them. A handler that returns an error has not finished
// the call, and never will.
using Handler =
    std::function<absl::Status(Services&, const std::shared_ptr<Call>&, const absl::Cord& request)>;

}  // namespace headrace
