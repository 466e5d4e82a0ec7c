// Refusing the excess, so that what is admitted is served in good time.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace headrace {

// `status`, saying when a retry stands a chance.
absl::Status WithRetryHint(absl::Status status);
std::optional<absl::Duration> RetryHint(const absl::Status& status);

// Whether a LoadShedder made `status`.
bool IsOverload(const absl::Status& status);

// Refuses the callers that cause an overload and no others: one with no call in flight always gets
// in. Reads no clock. Thread-safe.
class LoadShedder {
 public:
  // A caller may have this many calls in flight however slowly they go,
  static constexpr int kAssuredCalls = 128;
  // and this many while they get onto a stream within kLongestWait.
  static constexpr int kMostCalls = 4096;
  static constexpr absl::Duration kLongestWait = absl::Milliseconds(250);

  // The last of the memory is for callers with nothing in flight.
  static constexpr double kOpenMemoryShare = 0.75;

  // `memory_share` is the part of the server's memory that the call needs. Leave must follow
  // success.
  absl::Status Enter(uint64_t caller, double memory_share, absl::Time now);

  // `waited` is the time that the call spent waiting for a stream.
  void Leave(uint64_t caller, double memory_share, absl::Duration waited, absl::Time now);

  int64_t calls() const { return calls_; }

 private:
  struct Load {
    int calls = 0;
    absl::Time last_prompt;  // When a call last left that had not waited long.
  };

  struct alignas(64) Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<uint64_t, Load> loads ABSL_GUARDED_BY(mutex);
  };

  Shard& ShardOf(uint64_t caller) { return shards_[caller % shards_.size()]; }

  std::array<Shard, 31> shards_;
  std::atomic<int64_t> calls_ = 0;
  std::atomic<double> memory_share_ = 0;
};

}  // namespace headrace
