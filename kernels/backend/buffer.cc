#include "kernels/backend/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "kernels/core/tensor_type.h"

namespace headrace {
namespace {

// Faulting a fresh result in 4 KiB at a time would cost more than computing it.
constexpr int64_t kHugePageBytes = 2 << 20;

// A loop over arrays that all began a huge page would use one set of the cache for all of them, and
// its loads would stall behind its stores (4 KiB aliasing). So they begin at different offsets.
constexpr int64_t kOffsets = 16;
constexpr int64_t kOffsetStepBytes = 4096 + kAlignmentBytes;

// Keeps a few large blocks that were released, as even huge pages are slow to come by, above all in
// a virtual machine. It frees them before it allocates, so they never raise the blocks' peak.
class LargeBlocks {
 public:
  std::byte* Take(int64_t bytes) {
    if (std::byte* const spare = TakeSpare(bytes)) return spare;
    void* data = nullptr;
    if (posix_memalign(&data, kHugePageBytes, bytes + kOffsets * kOffsetStepBytes) != 0) {
      return nullptr;
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(data);
  }

  void Release(std::byte* data, int64_t bytes) {
    Spare spare = {{data, std::free}, bytes};
    const absl::MutexLock lock(&mutex_);
    for (const Spare& other : spares_) bytes += other.bytes;
    if (bytes <= kMaxSpareBytes) spares_.push_back(std::move(spare));
  }

 private:
  static constexpr int64_t kMaxSpareBytes = 128 << 20;

  struct Spare {
    std::unique_ptr<std::byte, void (*)(void*)> data;
    int64_t bytes;
  };

  std::byte* TakeSpare(int64_t bytes) {
    std::vector<Spare> useless;  // Freed outside the lock.
    const absl::MutexLock lock(&mutex_);
    for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
      if (spare->bytes != bytes) continue;
      std::byte* const data = spare->data.release();
      spares_.erase(spare);
      return data;
    }
    useless.swap(spares_);
    return nullptr;
  }

  absl::Mutex mutex_;
  std::vector<Spare> spares_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Buffer AllocateHostMemory(int64_t bytes) {
  if (bytes < 2 * kHugePageBytes) {
    void* const data =
        std::aligned_alloc(kAlignmentBytes, RoundUp(std::max<int64_t>(bytes, 1), kAlignmentBytes));
    if (data == nullptr) return {};
    return {{static_cast<std::byte*>(data), std::free}, bytes};
  }
  static auto* const blocks = new LargeBlocks;  // Buffers may outlive any other owner.
  const int64_t rounded = RoundUp(bytes, kHugePageBytes);
  std::byte* const block = blocks->Take(rounded);
  if (block == nullptr) return {};
  static std::atomic<int64_t> turn = 0;
  std::byte* const data = block + turn++ % kOffsets * kOffsetStepBytes;
  return {{data, [block, rounded](std::byte*) { blocks->Release(block, rounded); }}, bytes};
}

}  // namespace headrace
