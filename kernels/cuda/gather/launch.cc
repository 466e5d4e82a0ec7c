// Compiles expressions with NVRTC, and launches them.
#include "kernels/backend/compile_cache.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cuda/gather/source.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/nvrtc.h"

namespace headrace::cuda {
namespace {

struct LoadedKernel {
  Owner<cudaLibrary_t, cudaLibraryUnload> library;
  cudaKernel_t kernel = nullptr;
};

CompileCache::Result CompileAndLoad(const gather::Expression& expression, const Gpu& gpu) {
  ASSIGN_OR_RETURN(const std::string cubin,
                   CompileToCubin(GatherSource(expression), gpu.architecture));
  RETURN_IF_ERROR(ToStatus(cudaSetDevice(gpu.ordinal)));
  auto loaded = std::make_shared<LoadedKernel>();
  cudaLibrary_t library = nullptr;
  RETURN_IF_ERROR(ToStatus(
      cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0)));
  loaded->library.reset(library);
  RETURN_IF_ERROR(ToStatus(cudaLibraryGetKernel(&loaded->kernel, library, kGatherKernelName)));
  cudaFuncAttributes attributes = {};  // Asking for them loads the code here, not on a stream.
  RETURN_IF_ERROR(ToStatus(cudaFuncGetAttributes(&attributes, loaded->kernel)));
  return loaded;
}

class NvrtcCompiler : public gather::Compiler {
 public:
  NvrtcCompiler(DeviceCounters& counters, const Gpu& gpu) : gpu_(gpu), cache_({}, counters) {}

  void Compile(const std::string& key, const std::shared_ptr<const gather::Expression>& expression,
               absl::AnyInvocable<void(absl::StatusOr<Compiled>)> done) override {
    cache_.Get(
        key, [this, expression] { return CompileAndLoad(*expression, gpu_); }, std::move(done));
  }

 private:
  const Gpu gpu_;
  CompileCache cache_;
};

absl::Status Launch(Stream& stream, const gather::GatherKernel& launch) {
  const uint64_t* rows = launch.rows;
  void* arguments[] = {static_cast<void*>(&rows)};
  const dim3 grid(CeilDiv(launch.longest, int64_t{kGatherThreads} * kGatherElementsPerThread),
                  launch.items);
  return ToStatus(cudaLaunchKernel(static_cast<const LoadedKernel*>(launch.compiled)->kernel, grid,
                                   kGatherThreads, arguments, 0, Handle(stream)));
}

}  // namespace

void AddGather(Device& device, const Gpu& gpu) {
  device.registry().Add<gather::Compiler>(std::make_shared<NvrtcCompiler>(device.counters(), gpu));
  device.registry().AddKernel<gather::GatherKernel>(Launch);
}

}  // namespace headrace::cuda
