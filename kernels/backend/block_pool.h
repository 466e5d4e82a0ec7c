// The host memory that copies to and from a device pass through.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "kernels/backend/buffer.h"

namespace headrace {

// Hands out blocks of one size, cut from slabs of pinned memory that are never given back, since
// pinning costs thirty times the copy that it serves. Past its limit it hands out ordinary memory,
// which is slower and as correct. Must outlive its blocks. Thread-safe.
class BlockPool {
 public:
  static constexpr int64_t kBlockBytes = 2 << 20;

  // `pin` returns that many pinned bytes, or an empty buffer.
  BlockPool(std::function<Buffer(int64_t)> pin, int64_t limit_bytes)
      : pin_(std::move(pin)), limit_bytes_(limit_bytes) {}

  absl::StatusOr<Buffer> Take();

  int64_t pinned_bytes() const;

 private:
  static constexpr int64_t kSlabBytes = 16 * kBlockBytes;

  const std::function<Buffer(int64_t)> pin_;
  const int64_t limit_bytes_;

  mutable absl::Mutex mutex_;
  std::vector<Buffer> slabs_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::byte*> free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
