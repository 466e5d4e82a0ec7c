#include "kernels/cuda/nvrtc.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "kernels/core/status.h"
#include "kernels/cuda/compile_timer.h"

namespace headrace::cuda {
namespace {

// NVRTC is 109 MB, so it is opened when first needed and not linked.
absl::StatusOr<void*> OpenLibrary() {
  const std::string name = absl::StrCat("libnvrtc.so.", CUDART_VERSION / 1000);
  for (const char* folder : {"", "/usr/local/cuda/lib64/", HR_CUDA_LIBRARY_DIR "/"}) {
    if (void* library = dlopen((folder + name).c_str(), RTLD_NOW)) return library;
  }
  return absl::InternalError(
      absl::StrCat("the server cannot load ", name, "; put the CUDA toolkit on its library path"));
}

#define NVRTC(function) reinterpret_cast<decltype(&(function))>(dlsym(*library, #function))

absl::StatusOr<std::string> Compile(const std::string& source, int architecture,
                                    std::atomic<bool>& cancelled) {
  static const absl::StatusOr<void*> library = OpenLibrary();
  RETURN_IF_ERROR(library.status());

  nvrtcProgram program = nullptr;
  nvrtcResult result =
      NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "generated.cu", 0, nullptr, nullptr);
  if (result != NVRTC_SUCCESS) return absl::InternalError(NVRTC(nvrtcGetErrorString)(result));
  const absl::Cleanup destroy = [&] { NVRTC(nvrtcDestroyProgram)(&program); };

  const std::string target = absl::StrCat("--gpu-architecture=sm_", architecture);
  const std::array options = {target.c_str(),
                              "--std=c++17",
                              "--fmad=false",
                              "--minimal",
                              "--device-as-default-execution-space",
                              "-DHR_PORTABLE="};
  const auto is_cancelled = [](void* flag, void* /*reserved*/) {
    return static_cast<int>(static_cast<std::atomic<bool>*>(flag)->load());
  };
  NVRTC(nvrtcSetFlowCallback)(program, is_cancelled, &cancelled);

  size_t size = 0;
  result = NVRTC(nvrtcCompileProgram)(program, options.size(), options.data());
  if (result != NVRTC_SUCCESS) {
    NVRTC(nvrtcGetProgramLogSize)(program, &size);
    std::string log(size, '\0');
    NVRTC(nvrtcGetProgramLog)(program, log.data());
    return absl::InternalError(absl::StrCat(NVRTC(nvrtcGetErrorString)(result), ": ", log));
  }
  NVRTC(nvrtcGetCUBINSize)(program, &size);
  std::string cubin(size, '\0');
  NVRTC(nvrtcGetCUBIN)(program, cubin.data());
  return cubin;
}

}  // namespace

absl::StatusOr<std::string> CompileToCubin(const std::string& source, int architecture,
                                           absl::Duration time_limit) {
  static CompileTimer timer({});
  return timer.Run(source, time_limit, [=](std::atomic<bool>& cancelled) {
    return Compile(source, architecture, cancelled);
  });
}

void WarmUpCompiler(int architecture) {
  CompileToCubin("__global__ void Empty() {}", architecture, absl::Minutes(1)).IgnoreError();
}

}  // namespace headrace::cuda
