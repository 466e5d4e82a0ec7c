// Launching passes over a matrix.
#include <algorithm>

#include "kernels/cuda/sparse/small_matrix.cuh"
#include "kernels/cuda/sparse/tile_pass.cuh"
#include "kernels/solve/sparse/algebra.h"

namespace headrace::cuda {
namespace {

// More systems would save little more of the matrix's traffic, and leave fewer blocks.
constexpr int64_t kSystemsPerBlock = 8;
constexpr int64_t kMostShares = 65535;

template <typename Rule>
__global__ void __launch_bounds__(kPortableThreads)
    PassInOneBlock(const __grid_constant__ Pass<Rule> pass) {
  MatrixTeam{blockIdx.x}.Launch(pass);
}

struct PassNeeds {
  int64_t systems;
  bool ordered;
  int64_t terms_bytes;
  int64_t total_bytes;
};

// All of a launch but its run.
absl::StatusOr<TileLaunch> PrepareLaunch(Stream& stream, const TileTable& table,
                                         const PassNeeds& needs) {
  const int64_t per_block = std::max(kSystemsPerBlock, CeilDiv(needs.systems, kMostShares));
  const bool chains = needs.ordered && std::ranges::any_of(table.runs, &TileRun::chained);
  const int64_t cells = needs.systems * table.count;
  const int64_t counters = chains ? CeilDiv(needs.systems, per_block) * table.count : 0;
  const int64_t pieces = table.has_pieces ? cells : 0;

  const int64_t arrivals_at = counters * int64_t{sizeof(TileCounters)};
  const int64_t sums_at = RoundUp(arrivals_at + pieces * int64_t{sizeof(int32_t)}, kAlignmentBytes);
  const int64_t totals_at = sums_at + pieces * needs.terms_bytes;
  ASSIGN_OR_RETURN(const Buffer scratch, stream.Scratch(totals_at + cells * needs.total_bytes));
  stream.Zero(scratch.data(), sums_at);
  return TileLaunch{.tiles = table.tiles,
                    .tile_count = table.count,
                    .group_starts = table.group_starts,
                    .systems_per_block = static_cast<int32_t>(per_block),
                    .counters = scratch.as<TileCounters>(),
                    .arrivals = reinterpret_cast<int32_t*>(scratch.data() + arrivals_at),
                    .piece_sums = scratch.data() + sums_at,
                    .totals = scratch.data() + totals_at};
}

// If `early`, its blocks may start, and load their entries, while the launch ahead is ending.
template <typename Rule>
absl::Status LaunchRun(Stream& stream, const Pass<Rule>& pass, const TileLaunch& launch,
                       bool early) {
  cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {
      .gridDim = dim3(launch.run.count, CeilDiv(pass.systems.count, launch.systems_per_block)),
      .blockDim = kTileThreads,
      .stream = Handle(stream),
      .attrs = &overlap,
      .numAttrs = early && GpuOf(stream).architecture >= 90 ? 1U : 0U};
  return ToStatus(cudaLaunchKernelEx(&config, PassOverTiles<Rule>, pass, launch));
}

// Returns the launch, for its totals.
template <typename Rule>
absl::StatusOr<TileLaunch> LaunchTiles(Stream& stream, const Pass<Rule>& pass,
                                       int64_t total_bytes) {
  const TileTable& table =
      static_cast<const MatrixTiles*>(pass.matrix.layout)->by_part[static_cast<int>(Rule::kPart)];
  const bool ordered = pass.walk != Walk::kAny;
  ASSIGN_OR_RETURN(TileLaunch launch, PrepareLaunch(stream, table,
                                                    {pass.systems.count, ordered,
                                                     sizeof(typename Rule::Terms), total_bytes}));
  const TileRun all = {0, table.count, /*chained=*/false};
  const std::span<const TileRun> runs = ordered ? std::span(table.runs) : std::span(&all, 1);
  for (size_t i = 0; i < runs.size(); ++i) {
    launch.run = runs[pass.walk == Walk::kBackward ? runs.size() - 1 - i : i];
    RETURN_IF_ERROR(LaunchRun(stream, pass, launch, /*early=*/i > 0));
  }
  return launch;
}

template <typename Rule>
absl::Status LaunchPass(Stream& stream, const Pass<Rule>& pass) {
  if (pass.matrix.layout != nullptr) return LaunchTiles(stream, pass, 0).status();
  PassInOneBlock<<<pass.systems.count, kPortableThreads, 0, Handle(stream)>>>(pass);
  return LaunchStatus();
}

template <typename Rule>
absl::Status LaunchSummingPass(Stream& stream, const SummingPass<Rule>& kernel) {
  using Total = typename Rule::Total;
  if (kernel.pass.matrix.layout == nullptr) return LaunchPortable(stream, kernel);
  ASSIGN_OR_RETURN(const TileLaunch launch, LaunchTiles(stream, kernel.pass, sizeof(Total)));
  SumPartials<<<kernel.extent.systems, kPortableThreads, 0, Handle(stream)>>>(
      kernel, launch.tile_count, static_cast<const Total*>(launch.totals));
  return LaunchStatus();
}

template <typename... Rules>
void AddPasses(Registry& registry, KernelList<Rules...> /*list*/) {
  (registry.AddKernel<Pass<Rules>>(LaunchPass<Rules>), ...);
}

}  // namespace

void AddMatrixPasses(Registry& registry) {
  AddPasses(registry, PassRules{});
  registry.AddKernel<SummingPass<JudgeRows>>(LaunchSummingPass<JudgeRows>);
}

}  // namespace headrace::cuda
