// Compiling each kernel once, away from the threads that serve calls.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "kernels/backend/device.h"
#include "kernels/backend/plan.h"
#include "kernels/core/thread_pool.h"

namespace headrace {

// Keeps the most recently used results. Whoever holds one keeps it alive past its eviction.
// Failures are not kept. Callers take turns for the threads, and what nobody waits for any more is
// not compiled. Thread-safe.
class CompileCache {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const void>>;

  struct Limits {
    size_t entries = 512;
    int threads = 4;

    // With so many waiting, a miss is refused unless its caller has none among them.
    int queued = 256;
  };

  CompileCache(const Limits& limits, DeviceCounters& counters)
      : limits_(limits), counters_(counters), threads_(limits.threads) {}

  // Calls `done` at once on a hit, and otherwise from one of the cache's threads.
  void Get(const std::string& key, Requester requester, absl::AnyInvocable<Result()> compile,
           absl::AnyInvocable<void(Result)> done);

 private:
  struct Waiter {
    Requester requester;
    absl::AnyInvocable<void(Result)> done;

    bool abandoned() const { return requester.abandoned != nullptr && *requester.abandoned; }
  };

  struct Queued {
    std::string key;
    uint64_t caller;  // The first to ask.
    absl::AnyInvocable<Result()> compile;
  };

  struct Entry {
    std::shared_ptr<const void> compiled;  // Null until it has been compiled.
    std::vector<Waiter> waiting;
    std::list<const std::string*>::iterator use;
  };

  // Takes one request off the queue, and answers it.
  void ServeNext();
  void Publish(const std::string& key, const Result& result);

  const Limits limits_;
  DeviceCounters& counters_;
  absl::Mutex mutex_;
  absl::node_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::list<const std::string*> by_use_ ABSL_GUARDED_BY(mutex_);  // Compiled keys, stalest first.
  std::list<Queued> queue_ ABSL_GUARDED_BY(mutex_);
  ThreadPool threads_;
};

}  // namespace headrace
