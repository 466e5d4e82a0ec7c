// A GPU's memory, without cudaMalloc.
#pragma once

#include <deque>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

// The stream-ordered allocator, told to keep its memory between calls, behind a short list of the
// blocks that were dropped last. Calls tend to repeat their sizes, and then cost no call to CUDA.
//
// A buffer is dropped only after its work is over, so any stream can have its memory at once.
// Thread-safe.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  // `idle_stream` is never given work. The list holds at most `most_listed_bytes`.
  static absl::StatusOr<std::shared_ptr<MemoryPool>> Create(int ordinal, StreamOwner idle_stream,
                                                            int64_t most_listed_bytes);
  ~MemoryPool() { Shorten(0); }

  absl::StatusOr<Buffer> Allocate(cudaStream_t stream, int64_t bytes);

 private:
  struct Block {
    void* data;
    int64_t bytes;
  };

  // Null if none has that size.
  void* TakeListed(int64_t bytes);
  void List(Block block);

  // Frees the oldest blocks, until the rest hold at most `bytes`.
  void Shorten(int64_t bytes);

  Owner<cudaMemPool_t, cudaMemPoolDestroy> handle_;
  StreamOwner idle_stream_;
  int64_t most_listed_bytes_ = 0;

  absl::Mutex mutex_;
  std::deque<Block> listed_ ABSL_GUARDED_BY(mutex_);  // Newest first.
  int64_t listed_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace::cuda
