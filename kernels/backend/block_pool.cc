#include "kernels/backend/block_pool.h"

#include "kernels/core/status.h"

namespace headrace {

absl::StatusOr<Buffer> BlockPool::Take() {
  const absl::MutexLock lock(&mutex_);
  if (free_.empty() && std::ssize(slabs_) * kSlabBytes < limit_bytes_) {
    if (Buffer slab = pin_(kSlabBytes); slab.data() != nullptr) {
      for (int64_t at = 0; at < kSlabBytes; at += kBlockBytes) free_.push_back(slab.data() + at);
      slabs_.push_back(std::move(slab));
    }
  }
  if (free_.empty()) {
    Buffer block = AllocateHostMemory(kBlockBytes);
    if (block.data() == nullptr) return Shortage("the host is out of memory");
    return block;
  }
  std::byte* block = free_.back();
  free_.pop_back();
  const auto give_back = [this](std::byte* released) {
    const absl::MutexLock lock(&mutex_);
    free_.push_back(released);
  };
  return Buffer({block, give_back}, kBlockBytes);
}

int64_t BlockPool::pinned_bytes() const {
  const absl::MutexLock lock(&mutex_);
  return std::ssize(slabs_) * kSlabBytes;
}

}  // namespace headrace
