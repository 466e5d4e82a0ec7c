// A pass over rows that do not depend on each other, with a warp for each bundle.
//
// It reads 12 bytes an entry, or 8 with narrow values, once for up to eight systems. Neighbouring
// lanes have neighbouring rows, so on a mesh their gathers are coalesced too.
// All but x is read as a stream, which leaves x in the cache from one colour to the next.
#pragma once

#include <cuda/atomic>

#include "kernels/cuda/sparse/bundle_work.cuh"

namespace headrace::cuda {

// How many elements of x a lane has in flight.
inline constexpr int kWideGathers = 9;

struct StreamingPlace : Place {
  template <typename T>
  __device__ T ReadOnce(const T* vector) const {
    return __ldcs(vector + flat);
  }
};

// Turns each lane's sums into its whole row's. A piece of a row leaves its own for the last piece
// to finish, which adds them up in a fixed order; for the others this returns false.
template <typename Terms>
__device__ bool CompleteRows(Terms& sums, const BundleLaunch& launch, const Bundle& bundle,
                             int64_t system, int32_t index) {
  AddOverLanes(sums, 1 << bundle.shift);
  if (bundle.pieces == 1) return true;
  const int64_t first = system * launch.bundle_count + index - bundle.piece;
  Terms* const pieces = static_cast<Terms*>(launch.piece_sums) + first;
  int32_t earlier = 0;
  if (Lane() == 0) {
    pieces[bundle.piece] = sums;
    earlier = ::cuda::atomic_ref<int32_t, ::cuda::thread_scope_device>(launch.arrivals[first])
                  .fetch_add(1, ::cuda::memory_order_acq_rel);
  }
  __syncwarp();
  if (__shfl_sync(kWholeWarp, earlier, 0) < bundle.pieces - 1) return false;
  sums = {};
#pragma unroll 4
  for (int32_t piece = Lane(); piece < bundle.pieces; piece += kWarpLanes) sums += pieces[piece];
  AddOverLanes(sums, kWarpLanes);
  return true;
}

// The total of a row in pieces goes in the place of the first.
template <typename Total>
__device__ void LeaveTotal(Total total, const BundleLaunch& launch, const Bundle& bundle,
                           int64_t system, int32_t index, bool complete) {
  total = OverWarp(total, [](const Total& a, const Total& b) { return a + b; });
  if (Lane() != 0) return;
  Total* const own = static_cast<Total*>(launch.totals) + system * launch.bundle_count + index;
  if (bundle.piece > 0) *own = {};
  if (complete) own[-bundle.piece] = total;
}

// A warp takes kSystems systems. 1 << share_shift neighbouring warps take the same bundle, which
// the cache then serves to all but one. blockIdx.y counts such sets from `first_system`.
template <typename Rule, int kSystems>
__global__ void __launch_bounds__(kPassWarps* kWarpLanes, 8)
    WidePass(const __grid_constant__ Pass<Rule> pass, const __grid_constant__ BundleLaunch launch,
             int64_t first_system, int share_shift) {
  using Real = typename Pass<Rule>::Real;
  const SplitMatrix& matrix = pass.matrix;
  if (kSystems == 1) share_shift = 0;
  const unsigned warp = blockIdx.x * kPassWarps + threadIdx.y;
  const auto turn = static_cast<int32_t>(warp >> share_shift);
  if (turn >= launch.run.count) return;
  const int32_t index = launch.run.first + launch.run.count - 1 - turn;  // Long rows first.
  const Bundle bundle = launch.bundles[index];

  first_system += ((blockIdx.y << share_shift) + warp % (1U << share_shift)) * kSystems;
  unsigned running = 0;
#pragma unroll
  for (int s = 0; s < kSystems; ++s) {
    if (first_system + s < pass.systems.count && !pass.systems.Skips(first_system + s)) {
      running |= 1U << s;
    }
  }
  if (running == 0) return;
  const auto for_each_system = [&](auto visit) {
#pragma unroll
    for (int s = 0; s < kSystems; ++s) {
      if (kSystems == 1 || (running >> s & 1) != 0) visit(s, (first_system + s) * matrix.size);
    }
  };

  const Seat seat(bundle);
  const double diagonal = __ldcs(matrix.diagonal + seat.row);
  auto strand = StrandOf<Rule::kPart>(bundle, seat, matrix);
  decltype(pass.rule.Fetch(Place{})) own[kSystems] = {};
  typename Rule::Terms sums[kSystems] = {};
  bool awaited = false;
  do {
    const Entries<Real, kWideGathers / kSystems> entries(matrix, strand);
    if (!std::exchange(awaited, true)) {
      AwaitLaunchAhead();
      for_each_system([&](int s, int64_t first) {
        own[s] = pass.rule.Fetch(StreamingPlace{{first_system + s, first + seat.row}});
      });
    }
    // Without a branch, all gathers overlap. An idle system's are those of a running one.
#pragma unroll
    for (int s = 0; s < kSystems; ++s) {
      const int read = kSystems == 1 || (running >> s & 1) != 0 ? s : __ffs(running) - 1;
      entries.AddTo(sums[s], pass, (first_system + read) * matrix.size);
    }
  } while (strand.More());

  const Pivot<Real> pivot(diagonal);
  for_each_system([&](int s, int64_t first) {
    const bool complete = CompleteRows(sums[s], launch, bundle, first_system + s, index);
    const bool settles = complete && seat.taken && seat.lane == 0;
    if constexpr (Reduction<Rule>) {
      typename Rule::Total total = {};
      if (settles) total = pass.Settle(first + seat.row, pivot, own[s], sums[s]);
      LeaveTotal(total, launch, bundle, first_system + s, index, complete);
    } else if (settles) {
      pass.Settle(first + seat.row, pivot, own[s], sums[s]);
    }
  });
}

}  // namespace headrace::cuda
