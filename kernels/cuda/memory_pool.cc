#include "kernels/cuda/memory_pool.h"

#include <algorithm>

namespace headrace::cuda {
namespace {

constexpr size_t kMostListedBlocks = 64;

}  // namespace

absl::StatusOr<std::shared_ptr<MemoryPool>> MemoryPool::Create(int ordinal, StreamOwner idle_stream,
                                                               int64_t most_listed_bytes) {
  auto pool = std::make_shared<MemoryPool>();
  pool->idle_stream_ = std::move(idle_stream);
  pool->most_listed_bytes_ = most_listed_bytes;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  cudaMemPool_t handle = nullptr;
  RETURN_IF_ERROR(ToStatus(cudaMemPoolCreate(&handle, &properties)));
  pool->handle_.reset(handle);
  uint64_t keep_all = UINT64_MAX;
  RETURN_IF_ERROR(
      ToStatus(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &keep_all)));
  return pool;
}

absl::StatusOr<Buffer> MemoryPool::Allocate(cudaStream_t stream, int64_t bytes) {
  const int64_t size = std::max<int64_t>(bytes, 1);
  void* data = TakeListed(size);
  if (data == nullptr) {
    const auto allocate = [&] {
      return ToStatus(cudaMallocFromPoolAsync(&data, size, handle_.get(), stream));
    };
    absl::Status status = allocate();
    if (absl::IsResourceExhausted(status)) {
      Shorten(0);
      cudaStreamSynchronize(idle_stream_.get());
      status = allocate();
    }
    RETURN_IF_ERROR(status);
  }
  const auto drop = [pool = shared_from_this(), size](std::byte* dropped) {
    pool->List({dropped, size});
  };
  return Buffer({static_cast<std::byte*>(data), drop}, bytes);
}

void* MemoryPool::TakeListed(int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  const auto found = std::ranges::find(listed_, bytes, &Block::bytes);
  if (found == listed_.end()) return nullptr;
  void* const data = found->data;
  listed_.erase(found);
  listed_bytes_ -= bytes;
  return data;
}

void MemoryPool::List(Block block) {
  if (block.bytes > most_listed_bytes_) {
    cudaFreeAsync(block.data, idle_stream_.get());
    return;
  }
  {
    const absl::MutexLock lock(&mutex_);
    listed_.push_front(block);
    listed_bytes_ += block.bytes;
  }
  Shorten(most_listed_bytes_);
}

void MemoryPool::Shorten(int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  for (; listed_bytes_ > bytes || listed_.size() > kMostListedBlocks; listed_.pop_back()) {
    cudaFreeAsync(listed_.back().data, idle_stream_.get());
    listed_bytes_ -= listed_.back().bytes;
  }
}

}  // namespace headrace::cuda
