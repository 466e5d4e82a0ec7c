#include "kernels/cuda/device.h"

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

#include "kernels/backend/profiler.h"
#include "kernels/cuda/kernels.h"

namespace headrace::cuda {
namespace {

using PoolOwner = Owner<cudaMemPool_t, cudaMemPoolDestroy>;

absl::StatusOr<StreamOwner> CreateStream(int ordinal, Priority priority) {
  int lowest = 0;
  int highest = 0;
  cudaStream_t stream = nullptr;
  RETURN_IF_ERROR(ToStatus(cudaSetDevice(ordinal)));
  RETURN_IF_ERROR(ToStatus(cudaDeviceGetStreamPriorityRange(&lowest, &highest)));
  RETURN_IF_ERROR(ToStatus(cudaStreamCreateWithPriority(
      &stream, cudaStreamNonBlocking, priority == Priority::kHigh ? highest : lowest)));
  return StreamOwner(stream);
}

// The stream-ordered allocator, told to keep its memory between calls.
class MemoryPool {
 public:
  static absl::StatusOr<std::shared_ptr<MemoryPool>> Create(int ordinal) {
    auto pool = std::make_shared<MemoryPool>();
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, ordinal};
    cudaMemPool_t handle = nullptr;
    RETURN_IF_ERROR(ToStatus(cudaMemPoolCreate(&handle, &properties)));
    pool->handle_.reset(handle);
    uint64_t keep_all = UINT64_MAX;
    RETURN_IF_ERROR(
        ToStatus(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &keep_all)));
    ASSIGN_OR_RETURN(pool->idle_stream_, CreateStream(ordinal, Priority::kLow));
    return pool;
  }

  // A buffer is dropped only after its work is over, so it is freed on a stream that has none, and
  // any other stream can have its memory at once.
  static absl::StatusOr<Buffer> Allocate(std::shared_ptr<MemoryPool> pool, cudaStream_t stream,
                                         int64_t bytes) {
    void* data = nullptr;
    RETURN_IF_ERROR(ToStatus(
        cudaMallocFromPoolAsync(&data, std::max<int64_t>(bytes, 1), pool->handle_.get(), stream)));
    const auto free = [pool = std::move(pool)](std::byte* freed) {
      cudaFreeAsync(freed, pool->idle_stream_.get());
    };
    return Buffer({static_cast<std::byte*>(data), free}, bytes);
  }

 private:
  PoolOwner handle_;
  StreamOwner idle_stream_;
};

class PooledStream : public CudaStream {
 public:
  PooledStream(Device& device, const Gpu& gpu, StreamOwner handle, std::shared_ptr<MemoryPool> pool)
      : CudaStream(device, gpu, std::move(handle)), pool_(std::move(pool)) {}

 private:
  absl::StatusOr<Buffer> EnqueueAllocation(int64_t bytes) override {
    return MemoryPool::Allocate(pool_, handle(), bytes);
  }
  absl::Status EnqueueCopy(const void* from, void* to, int64_t bytes) override {
    return ToStatus(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle()));
  }
  absl::Status EnqueueZero(void* to, int64_t bytes) override {
    return ToStatus(cudaMemsetAsync(to, 0, bytes, handle()));
  }
  absl::Status Synchronize() override { return ToStatus(cudaStreamSynchronize(handle())); }

  const std::shared_ptr<MemoryPool> pool_;
};

Buffer Pin(int64_t bytes) {
  void* data = nullptr;
  if (!ToStatus(cudaHostAlloc(&data, bytes, cudaHostAllocPortable)).ok()) return {};
  return {{static_cast<std::byte*>(data), cudaFreeHost}, bytes};
}

class CudaDevice : public Device {
 public:
  CudaDevice(const Description& description, int64_t memory_bytes, const Gpu& gpu,
             std::shared_ptr<MemoryPool> pool)
      : Device(description,
               std::make_shared<Budget>(absl::StrCat("memory on ", description.name), memory_bytes),
               [ordinal = gpu.ordinal](int64_t bytes) {
                 cudaSetDevice(ordinal);
                 return Pin(bytes);
               }),
        gpu_(gpu),
        pool_(std::move(pool)) {
    registry().Add(std::make_shared<Profiler>(
        Profiler{[](const char* name) { nvtxRangePushA(name); }, [] { nvtxRangePop(); }}));
    AddIm2col(registry());
    AddGather(*this, gpu);
    AddSolve(registry());
    AddGrid(registry());
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(Priority priority) override {
    ASSIGN_OR_RETURN(StreamOwner handle, CreateStream(gpu_.ordinal, priority));
    return std::make_unique<PooledStream>(*this, gpu_, std::move(handle), pool_);
  }

 private:
  const Gpu gpu_;
  const std::shared_ptr<MemoryPool> pool_;
};

}  // namespace

absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  const std::string message = absl::StrCat("CUDA: ", cudaGetErrorString(error));
  cudaGetLastError();  // Clears an error that can be cleared; any other comes back from every call.
  if (error == cudaErrorMemoryAllocation) return Shortage(message);
  return cudaFree(nullptr) == cudaSuccess ? absl::InternalError(message)
                                          : absl::UnavailableError(message);
}

absl::StatusOr<int> CountDevices() {
  // Loading a kernel on first use can stall every stream. This must precede the first CUDA call.
  setenv("CUDA_MODULE_LOADING", "EAGER", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess) return count;
  cudaGetLastError();
  // A missing driver and an outdated one give the same error.
  const bool hidden =
      std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  if (!HasDeviceFiles() || (error == cudaErrorNoDevice && hidden)) return 0;
  return absl::FailedPreconditionError(
      absl::StrCat("a GPU is present, but CUDA says: ", cudaGetErrorString(error),
                   "; mend the driver, or pass --devices cpu"));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal, std::optional<int64_t> memory_bytes,
                                                   const Share& share) {
  ASSIGN_OR_RETURN(const int count, CountDevices());
  if (ordinal < 0 || ordinal >= count) {
    return absl::NotFoundError(absl::StrCat("no such GPU; this machine has ", count));
  }
  cudaDeviceProp properties = {};
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  RETURN_IF_ERROR(ToStatus(cudaSetDevice(ordinal)));
  RETURN_IF_ERROR(ToStatus(cudaGetDeviceProperties(&properties, ordinal)));
  RETURN_IF_ERROR(ToStatus(cudaMemGetInfo(&free_bytes, &total_bytes)));
  const Gpu gpu = {.ordinal = ordinal,
                   .architecture = 10 * properties.major + properties.minor,
                   .multiprocessors = properties.multiProcessorCount};
  RETURN_IF_ERROR(
      Within(absl::StrCat("build with CUDAARCHS=", gpu.architecture), CheckKernelImage()));
  free_bytes /= share.sharers;
  if (memory_bytes > static_cast<int64_t>(free_bytes)) {
    return Invalid(FormatBytes(*memory_bytes), " of memory were asked for, but ",
                   FormatBytes(static_cast<int64_t>(free_bytes)), " are free for it");
  }
  ASSIGN_OR_RETURN(std::shared_ptr<MemoryPool> pool, MemoryPool::Create(ordinal));
  auto device = std::make_unique<CudaDevice>(
      Device::Description{.name = absl::StrCat("cuda:", ordinal, share.suffix),
                          .model = properties.name,
                          .slice_work = int64_t{gpu.multiprocessors} * (80 << 20)},
      memory_bytes.value_or(free_bytes / 10 * 9), gpu, std::move(pool));
  RETURN_IF_ERROR(device->staging().Take().status());  // Pins the first slab now.
  return device;
}

}  // namespace headrace::cuda
