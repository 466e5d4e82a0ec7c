// Launching passes over a matrix.
#include <algorithm>
#include <bit>

#include "kernels/cuda/sparse/chained_pass.cuh"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/small_matrix.cuh"
#include "kernels/cuda/sparse/wide_pass.cuh"
#include "kernels/solve/sparse/algebra.h"

namespace headrace::cuda {
namespace {

constexpr int kSystemsPerWarp = 2;
constexpr int64_t kMostGridRows = 65535;

// A chain has warps for this many of its widest group, so that they have loaded their entries by
// the time their turn comes.
constexpr int64_t kGroupsAhead = 8;
constexpr int64_t kLeastChainWarps = 128;

template <typename Rule>
__global__ void __launch_bounds__(kPortableThreads)
    PassInOneBlock(const __grid_constant__ Pass<Rule> pass) {
  MatrixTeam{blockIdx.x}.Launch(pass);
}

// The launches of one pass over a matrix that has bundles.
template <typename Rule>
class BundlePass {
 public:
  using Real = typename Pass<Rule>::Real;

  BundlePass(Stream& stream, const Pass<Rule>& pass)
      : stream_(stream),
        pass_(pass),
        table_(*static_cast<const BundleTable*>(pass.matrix.layout)),
        launch_{.bundles = table_.bundles, .bundle_count = table_.count} {}

  absl::Status Launch() {
    RETURN_IF_ERROR(TakeScratch());
    if constexpr (Solving<Rule>) {
      const int64_t runs = std::ssize(table_.runs);
      for (int64_t i = 0; i < runs; ++i) {
        launch_.run = table_.runs[pass_.walk == Walk::kForward ? i : runs - 1 - i];
        RETURN_IF_ERROR(launch_.run.chained() ? LaunchChained() : LaunchWide());
      }
      return absl::OkStatus();
    } else {
      launch_.run = {.count = table_.count};
      return LaunchWide();
    }
  }

  // For each system and bundle, if the rule has a Total.
  const void* totals() const { return launch_.totals; }

 private:
  absl::Status TakeScratch() {
    const int64_t systems = pass_.systems.count;
    const int64_t pieces = table_.has_pieces ? systems * table_.count : 0;
    const int64_t chains =
        Solving<Rule> ? std::ranges::count_if(table_.runs, &BundleRun::chained) : 0;
    int64_t bytes = 0;
    const auto take = [&](int64_t count, int64_t size) {
      return std::exchange(bytes, bytes + RoundUp(count * size, kAlignmentBytes));
    };
    const int64_t arrivals = take(pieces, sizeof(int32_t));
    const int64_t drawn = take(chains * systems, sizeof(int32_t));
    const int64_t mailboxes = take(chains > 0 ? systems * table_.chained_rows : 0, sizeof(Real));
    const int64_t piece_sums = take(pieces, sizeof(typename Rule::Terms));
    const int64_t totals = bytes;
    if constexpr (Reduction<Rule>) take(systems * table_.count, sizeof(typename Rule::Total));
    ASSIGN_OR_RETURN(const Buffer scratch, stream_.Scratch(bytes));
    stream_.Zero(scratch.data(), totals);
    launch_.arrivals = reinterpret_cast<int32_t*>(scratch.data() + arrivals);
    launch_.piece_sums = scratch.data() + piece_sums;
    launch_.totals = scratch.data() + totals;
    drawn_ = reinterpret_cast<int32_t*>(scratch.data() + drawn);
    mailboxes_ = reinterpret_cast<Real*>(scratch.data() + mailboxes);
    return absl::OkStatus();
  }

  absl::Status LaunchWide() {
    const int64_t warps = launch_.run.count;
    if (pass_.systems.count == 1) return LaunchWarps(WidePass<Rule, 1>, warps, 1, 0);
    const auto sharers =
        std::min<uint64_t>(CeilDiv(pass_.systems.count, kSystemsPerWarp), kPassWarps);
    const int shift = static_cast<int>(std::bit_width(sharers - 1));
    return LaunchWarps(WidePass<Rule, kSystemsPerWarp>, warps << shift, kSystemsPerWarp << shift,
                       shift);
  }

  absl::Status LaunchChained() {
    const BundleRun& run = launch_.run;
    const Chain chain = {std::exchange(drawn_, drawn_ + pass_.systems.count),
                         mailboxes_ + (run.first_row - table_.first_chained_row),
                         table_.chained_rows};
    const int64_t warps = std::max(kGroupsAhead * run.widest, kLeastChainWarps);
    RETURN_IF_ERROR(LaunchWarps(ChainedPass<Rule>, std::min<int64_t>(warps, run.count), 1, chain));
    if constexpr (Rule::kPart == Part::kBoth) {
      const Extent extent = {.systems = pass_.systems.count, .columns = run.rows};
      return LaunchPortable(
          stream_,
          EmptyMailboxes<Real>{
              {extent, pass_.systems}, chain, pass_.matrix.size, pass_.rule.x + run.first_row});
    }
    return absl::OkStatus();
  }

  // Each launch but the first may overlap the one ahead, which leaves the systems' states alone.
  template <typename Kernel, typename... Rest>
  absl::Status LaunchWarps(Kernel kernel, int64_t warps, int64_t systems_per_row, Rest... rest) {
    cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const int64_t systems = pass_.systems.count;
    for (int64_t first = 0; first < systems; first += kMostGridRows * systems_per_row) {
      const int64_t rows = std::min(CeilDiv(systems - first, systems_per_row), kMostGridRows);
      const bool early = std::exchange(launched_, true) && GpuOf(stream_).architecture >= 90 &&
                         systems <= kMostGridRows;
      const cudaLaunchConfig_t config = {.gridDim = dim3(CeilDiv(warps, kPassWarps), rows),
                                         .blockDim = dim3(kWarpLanes, kPassWarps),
                                         .stream = Handle(stream_),
                                         .attrs = &overlap,
                                         .numAttrs = early ? 1U : 0U};
      RETURN_IF_ERROR(
          ToStatus(cudaLaunchKernelEx(&config, kernel, pass_, launch_, first, rest...)));
    }
    return absl::OkStatus();
  }

  Stream& stream_;
  const Pass<Rule>& pass_;
  const BundleTable& table_;
  BundleLaunch launch_;
  int32_t* drawn_ = nullptr;  // The next chain's.
  Real* mailboxes_ = nullptr;
  bool launched_ = false;
};

template <typename Rule>
absl::Status LaunchPass(Stream& stream, const Pass<Rule>& pass) {
  if (pass.matrix.layout != nullptr) return BundlePass<Rule>(stream, pass).Launch();
  PassInOneBlock<<<pass.systems.count, kPortableThreads, 0, Handle(stream)>>>(pass);
  return LaunchStatus();
}

template <typename Rule>
absl::Status LaunchSummingPass(Stream& stream, const SummingPass<Rule>& kernel) {
  const auto* table = static_cast<const BundleTable*>(kernel.pass.matrix.layout);
  if (table == nullptr) return LaunchPortable(stream, kernel);
  BundlePass<Rule> pass(stream, kernel.pass);
  RETURN_IF_ERROR(pass.Launch());
  SumPartials<<<kernel.extent.systems, kPortableThreads, 0, Handle(stream)>>>(
      kernel, table->count, static_cast<const typename Rule::Total*>(pass.totals()));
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
  registry.AddKernel<SummingPass<JudgeRowsExactly>>(LaunchSummingPass<JudgeRowsExactly>);
}

}  // namespace headrace::cuda
