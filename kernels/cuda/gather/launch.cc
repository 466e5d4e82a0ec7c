// Compiles programs with NVRTC, and launches their stages.
#include <algorithm>
#include <bit>

#include "kernels/backend/compile_cache.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cuda/gather/geometry.h"
#include "kernels/cuda/gather/source.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/nvrtc.h"
#include "kernels/gather/limits.h"

namespace headrace::cuda {
namespace {

using gather::GatherKernel;
using gather::kThreads;
using gather::kTileThreads;
using gather::Stage;

// Of all sources together. A few windows are in an H100's L2 cache at once.
constexpr int64_t kWindowBytes = 8 << 20;

// Blocks for each multiprocessor, tuned on an H100. More visitors keep more windows in flight.
constexpr int kVisitorsEach = 3;
constexpr int kRestorersEach = 2;

struct LoadedStage {
  std::vector<cudaKernel_t> kernels;
  int points;
};

struct LoadedProgram {
  Owner<cudaLibrary_t, cudaLibraryUnload> library;
  std::vector<LoadedStage> stages;
};

CompileCache::Result CompileAndLoad(const gather::Program& program, const Gpu& gpu) {
  ASSIGN_OR_RETURN(const std::string cubin,
                   CompileToCubin(GatherSource(program), gpu.architecture,
                                  absl::Seconds(gather::kMaxCompileSeconds)));
  RETURN_IF_ERROR(ToStatus(cudaSetDevice(gpu.ordinal)));
  auto loaded = std::make_shared<LoadedProgram>();
  cudaLibrary_t library = nullptr;
  RETURN_IF_ERROR(ToStatus(
      cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0)));
  loaded->library.reset(library);
  for (int number = 0; number < std::ssize(program); ++number) {
    LoadedStage& stage = loaded->stages.emplace_back();
    stage.points = PointsAtOnce(program[number]);
    for (const std::string& name : KernelNames(program, number)) {
      cudaKernel_t& kernel = stage.kernels.emplace_back();
      RETURN_IF_ERROR(ToStatus(cudaLibraryGetKernel(&kernel, library, name.c_str())));
      cudaFuncAttributes attributes = {};  // Asking for them loads the code here, not on a stream.
      RETURN_IF_ERROR(ToStatus(cudaFuncGetAttributes(&attributes, kernel)));
    }
  }
  return loaded;
}

class NvrtcCompiler : public gather::Compiler {
 public:
  NvrtcCompiler(DeviceCounters& counters, const Gpu& gpu) : gpu_(gpu), cache_({}, counters) {}

  void Compile(const std::string& key, const std::shared_ptr<const gather::Program>& program,
               Requester requester,
               absl::AnyInvocable<void(absl::StatusOr<Compiled>)> done) override {
    cache_.Get(
        key, requester, [this, program] { return CompileAndLoad(*program, gpu_); },
        std::move(done));
  }

 private:
  const Gpu gpu_;
  CompileCache cache_;
};

template <typename... Arguments>
absl::Status Start(Stream& stream, cudaKernel_t kernel, dim3 blocks, int threads,
                   Arguments... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)...};
  return ToStatus(cudaLaunchKernel(kernel, blocks, threads, addresses, 0, Handle(stream)));
}

int CeilLog2(int64_t n) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(n - 1))); }

absl::StatusOr<gather::Bins> MakeBins(Stream& stream, const Stage& stage, int64_t keys,
                                      int points) {
  const int64_t extent = stage.lookup->extent;
  const int64_t wanted =
      std::clamp<int64_t>(stage.lookup->source_bytes / kWindowBytes, 8, gather::kMaxBins);
  const int window_shift = CeilLog2(CeilDiv(extent, wanted));
  const int64_t count = CeilDiv(extent, int64_t{1} << window_shift);
  const int64_t tile = gather::kTileBytes / gather::SlotBytes(SizeOf(stage.ResultDType(0)));
  const int64_t tiles = CeilDiv(keys, tile);

  const int64_t origins = tiles * gather::kTileBytes;
  const int64_t binned = origins + tiles * tile * 2;
  const int64_t progress = binned + tiles * 4;
  const int64_t starts = progress + sizeof(gather::Bins::Progress);
  ASSIGN_OR_RETURN(const Buffer scratch, stream.Scratch(starts + (count + 1) * tiles * 2));
  stream.Zero(scratch.data() + progress, starts - progress);
  return gather::Bins{
      .progress = reinterpret_cast<gather::Bins::Progress*>(scratch.data() + progress),
      .slots = scratch.data(),
      .origins = reinterpret_cast<uint16_t*>(scratch.data() + origins),
      .starts = reinterpret_cast<uint16_t*>(scratch.data() + starts),
      .binned = reinterpret_cast<int*>(scratch.data() + binned),
      .tiles = static_cast<int>(tiles),
      .count = static_cast<int>(count),
      .extent = static_cast<int>(extent),
      .window_shift = window_shift,
      .team_shift = std::min(CeilLog2(CeilDiv(tile, count * points)) + 1, 8)};
}

absl::Status LaunchLookup(Stream& stream, const GatherKernel& launch, const LoadedStage& loaded) {
  const Stage& stage = (*launch.program)[launch.stage];
  ASSIGN_OR_RETURN(const gather::Bins bins, MakeBins(stream, stage, launch.threads, loaded.points));
  RETURN_IF_ERROR(Start(stream, loaded.kernels[0], bins.tiles, kTileThreads, launch.rows, bins));
  const int visitors = kVisitorsEach * GpuOf(stream).multiprocessors;
  RETURN_IF_ERROR(Start(stream, loaded.kernels[1], visitors, kThreads, launch.rows, bins));
  const int restorers = kRestorersEach * GpuOf(stream).multiprocessors;
  return Start(stream, loaded.kernels[2], restorers, kTileThreads, launch.rows, bins);
}

absl::Status Launch(Stream& stream, const GatherKernel& launch) {
  const Stage& stage = (*launch.program)[launch.stage];
  const LoadedStage& loaded =
      static_cast<const LoadedProgram*>(launch.compiled)->stages[launch.stage];
  if (stage.lookup.has_value()) return LaunchLookup(stream, launch, loaded);
  const int64_t per_block = kThreads * (stage.reducer.has_value() ? 1 : loaded.points);
  return Start(stream, loaded.kernels[0], dim3(CeilDiv(launch.threads, per_block), launch.items),
               kThreads, launch.rows);
}

}  // namespace

void AddGather(Device& device, const Gpu& gpu) {
  WarmUpCompiler(gpu.architecture);
  device.registry().Add<gather::Compiler>(std::make_shared<NvrtcCompiler>(device.counters(), gpu));
  device.registry().AddKernel<GatherKernel>(Launch);
}

}  // namespace headrace::cuda
