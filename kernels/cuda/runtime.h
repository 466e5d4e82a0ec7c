// What the CUDA kernels' launchers need: errors as statuses, the stream, and the GPU's size.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "kernels/backend/stream.h"

namespace headrace::cuda {

// UNAVAILABLE for an error that has ruined the process, as an illegal access does.
absl::Status ToStatus(cudaError_t error);

// Whether the launch just before this was accepted.
inline absl::Status LaunchStatus() { return ToStatus(cudaGetLastError()); }

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { kDestroy(handle); }
};

template <typename Handle, auto kDestroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;
using StreamOwner = Owner<cudaStream_t, cudaStreamDestroy>;

struct Gpu {
  int ordinal;
  int architecture;  // 90 for compute capability 9.0.
  int multiprocessors;
};

class CudaStream : public Stream {
 public:
  const Gpu& gpu() const { return gpu_; }

  // Also makes the stream's GPU this thread's current one.
  cudaStream_t handle() const {
    cudaSetDevice(gpu_.ordinal);
    return handle_.get();
  }

 protected:
  CudaStream(Device& device, const Gpu& gpu, StreamOwner handle)
      : Stream(device), gpu_(gpu), handle_(std::move(handle)) {}

 private:
  const Gpu gpu_;
  const StreamOwner handle_;
};

inline cudaStream_t Handle(Stream& stream) { return static_cast<CudaStream&>(stream).handle(); }
inline const Gpu& GpuOf(Stream& stream) { return static_cast<CudaStream&>(stream).gpu(); }

}  // namespace headrace::cuda
