#include "kernels/cuda/nvrtc.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "kernels/core/status.h"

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

}  // namespace

absl::StatusOr<std::string> CompileToCubin(const std::string& source, int architecture,
                                           absl::Duration time_limit) {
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
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline = Clock::now() + absl::ToChronoNanoseconds(time_limit);
  const auto is_late = [](void* payload, void* /*reserved*/) {
    return static_cast<int>(Clock::now() > *static_cast<Clock::time_point*>(payload));
  };
  NVRTC(nvrtcSetFlowCallback)(program, is_late, &deadline);

  size_t size = 0;
  result = NVRTC(nvrtcCompileProgram)(program, options.size(), options.data());
  if (result == NVRTC_ERROR_CANCELLED) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "compiling the expression passed the limit of ", absl::FormatDuration(time_limit),
        "; a retry cannot help, so split it into several calls"));
  }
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

void WarmUpCompiler(int architecture) {
  CompileToCubin("__global__ void Empty() {}", architecture, absl::Minutes(1)).IgnoreError();
}

}  // namespace headrace::cuda
