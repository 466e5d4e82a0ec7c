#include "kernels/cuda/nvrtc.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "kernels/core/status.h"

namespace headrace::cuda {
namespace {

// What a cancelled compilation is given before it is left behind.
constexpr absl::Duration kTimeToStop = absl::Seconds(2);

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

// NVRTC looks at its flag only between passes, and a pass may never end. So each compilation has a
// thread of its own, which is left behind at the time limit.
struct Compilation {
  std::string source;
  std::atomic<bool> cancelled = false;
  std::promise<absl::StatusOr<std::string>> cubin;
};

// Those that were left behind and are still running. Thread-safe.
class Stragglers {
 public:
  void Add(const std::shared_ptr<Compilation>& compilation) {
    const absl::MutexLock lock(&mutex_);
    running_.push_back(compilation);
  }

  // Neither a retry nor a stream of other slow sources may take ever more threads.
  absl::Status Admit(const std::string& source) {
    const absl::MutexLock lock(&mutex_);
    std::erase_if(running_, [](const auto& straggler) { return straggler.expired(); });
    const bool is_retry = std::ranges::any_of(running_, [&](const auto& straggler) {
      const auto held = straggler.lock();
      return held != nullptr && held->source == source;
    });
    if (is_retry) return TooSlow();
    if (running_.size() < kMaxStragglers) return absl::OkStatus();
    return Shortage(
        absl::StrCat(running_.size(), " compilations past the time limit have yet to stop"));
  }

  static absl::Status TooSlow() {
    return OverLimit(
        "compiling the expression passed the time limit, so split it into several calls");
  }

 private:
  static constexpr size_t kMaxStragglers = 8;

  absl::Mutex mutex_;
  std::vector<std::weak_ptr<Compilation>> running_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::string> CompileToCubin(const std::string& source, int architecture,
                                           absl::Duration time_limit) {
  static Stragglers stragglers;
  RETURN_IF_ERROR(stragglers.Admit(source));
  const auto compilation = std::make_shared<Compilation>();
  compilation->source = source;
  auto cubin = compilation->cubin.get_future();
  std::thread thread([compilation, architecture] {
    compilation->cubin.set_value(
        Compile(compilation->source, architecture, compilation->cancelled));
  });
  const auto ends_within = [&](absl::Duration time) {
    return cubin.wait_for(absl::ToChronoNanoseconds(time)) == std::future_status::ready;
  };
  compilation->cancelled = !ends_within(time_limit);
  if (ends_within(kTimeToStop)) {
    thread.join();
  } else {
    thread.detach();
    stragglers.Add(compilation);
  }
  if (compilation->cancelled) return Stragglers::TooSlow();
  return cubin.get();
}

void WarmUpCompiler(int architecture) {
  CompileToCubin("__global__ void Empty() {}", architecture, absl::Minutes(1)).IgnoreError();
}

}  // namespace headrace::cuda
