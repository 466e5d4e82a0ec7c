// Compiling each kernel once, away from the threads that serve calls.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "kernels/backend/device.h"
#include "kernels/core/thread_pool.h"

namespace headrace {

// Keeps the most recently used results. Whoever holds one keeps it alive past its eviction.
// Failures are not kept. Thread-safe.
class CompileCache {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const void>>;

  struct Limits {
    size_t entries = 512;
    int threads = 4;
    int pending = 256;  // Further misses are refused with RESOURCE_EXHAUSTED.
  };

  CompileCache(const Limits& limits, DeviceCounters& counters)
      : limits_(limits), counters_(counters), threads_(limits.threads) {}

  // Calls `done` at once on a hit, and otherwise from the thread that ran `compile` for this key.
  void Get(const std::string& key, absl::AnyInvocable<Result()> compile,
           absl::AnyInvocable<void(Result)> done);

 private:
  struct Entry {
    std::shared_ptr<const void> compiled;  // Null while it is being compiled.
    std::vector<absl::AnyInvocable<void(Result)>> waiting;
    std::list<const std::string*>::iterator use;
  };

  void Publish(const std::string& key, const Result& result);

  const Limits limits_;
  DeviceCounters& counters_;
  absl::Mutex mutex_;
  absl::node_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::list<const std::string*> by_use_ ABSL_GUARDED_BY(mutex_);  // Compiled keys, stalest first.
  ThreadPool threads_;
};

}  // namespace headrace
