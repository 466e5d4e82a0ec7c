// A time limit for a compiler that cannot always be stopped.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"

namespace headrace::cuda {

// NVRTC looks at its flag only between passes, and a pass may never end. So each compilation has a
// thread of its own, which may be left behind as a straggler. Thread-safe.
class CompileTimer {
 public:
  struct Limits {
    absl::Duration time_to_stop = absl::Seconds(2);  // Before a cancelled one is left behind.
    size_t stragglers = 8;
  };

  // Must own all that it uses, but for the flag.
  using Compile = absl::AnyInvocable<absl::StatusOr<std::string>(std::atomic<bool>& cancelled)>;

  explicit CompileTimer(const Limits& limits) : limits_(limits) {}

  // RESOURCE_EXHAUSTED past `time_limit`; and at once while a straggler has the same source, or
  // there are too many, so that neither retries nor other slow sources take ever more threads.
  absl::StatusOr<std::string> Run(const std::string& source, absl::Duration time_limit,
                                  Compile compile);

 private:
  struct Compilation;

  absl::Status Admit(const std::string& source);

  const Limits limits_;
  absl::Mutex mutex_;
  std::vector<std::weak_ptr<Compilation>> stragglers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::cuda
