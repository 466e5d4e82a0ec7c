#include "kernels/backend/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "kernels/core/tensor_type.h"

namespace headrace {

Buffer AllocateHostMemory(int64_t bytes) {
  // Faulting a fresh result in 4 KiB at a time would cost more than computing it.
  constexpr int64_t kHugePageBytes = 2 << 20;
  const int64_t alignment = bytes >= 2 * kHugePageBytes ? kHugePageBytes : kAlignmentBytes;
  const int64_t rounded = RoundUp(std::max<int64_t>(bytes, 1), alignment);
  void* data = std::aligned_alloc(alignment, rounded);
  if (data == nullptr) return {};
  if (alignment == kHugePageBytes) madvise(data, rounded, MADV_HUGEPAGE);
  return {{static_cast<std::byte*>(data), std::free}, bytes};
}

}  // namespace headrace
