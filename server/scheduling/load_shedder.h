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
// in. Must be held by a shared pointer. Reads no clock. Thread-safe.
class LoadShedder : public std::enable_shared_from_this<LoadShedder> {
 public:
  // A caller may have this many calls in flight however slowly they go,
  static constexpr int kAssuredCalls = 128;
  // and this many while they get onto a stream within kLongestWait.
  static constexpr int kMostCalls = 4096;
  static constexpr absl::Duration kLongestWait = absl::Milliseconds(250);

  // Past this part of the memory that stored data leaves, the rest is for callers with nothing in
  // flight,
  static constexpr double kOpenMemoryShare = 0.75;
  // or no more than this.
  static constexpr double kAssuredMemoryShare = 1.0 / 128;

  // Parts of one kind of memory.
  struct Share {
    double needed = 0;  // By a call.
    double free = 1;    // To be had now, at most.
  };
  using Shares = std::array<Share, 2>;  // The host's, and a device's own.

  // A call is in flight for as long as its pass lives.
  class Pass {
   public:
    Pass() = default;
    Pass(Pass&&) = default;
    Pass& operator=(Pass other) noexcept;
    ~Pass();

    // For a call that has run: how long it waited for a stream.
    void NoteWait(absl::Duration waited, absl::Time now) {
      if (waited <= kLongestWait) served_promptly_ = now;
    }

   private:
    friend class LoadShedder;

    std::shared_ptr<LoadShedder> shedder_;
    uint64_t caller_ = 0;
    Shares memory_ = {};
    absl::Time served_promptly_ = absl::InfinitePast();
  };

  absl::StatusOr<Pass> Enter(uint64_t caller, Shares memory, absl::Time now);

  int64_t calls() const { return calls_; }

 private:
  struct Load {
    int calls = 0;
    double memory_share = 0;     // The sum of each call's larger one.
    absl::Time served_promptly;  // When a call last ended that had not waited long.
  };

  struct alignas(64) Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<uint64_t, Load> loads ABSL_GUARDED_BY(mutex);
  };

  bool IsCrowded(const Shares& memory) const;
  void Count(const Shares& memory, int sign);
  void Leave(const Pass& pass);
  Shard& ShardOf(uint64_t caller) { return shards_[caller % shards_.size()]; }

  std::array<Shard, 31> shards_;
  std::atomic<int64_t> calls_ = 0;
  std::array<std::atomic<double>, 2> in_flight_ = {};  // As in Shares.
};

}  // namespace headrace
