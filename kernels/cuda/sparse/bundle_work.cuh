// What a warp does with one bundle in any pass.
#pragma once

#include <cuda/atomic>
#include <nv/target>

#include "kernels/cuda/sparse/strand.cuh"
#include "kernels/solve/sparse/pass.h"

namespace headrace::cuda {

inline constexpr int kPassWarps = 4;  // In a block.

// One launch of a pass.
struct BundleLaunch {
  const Bundle* bundles;
  int32_t bundle_count;
  BundleRun run;

  // For each system and bundle.
  int32_t* arrivals;  // At the first piece of a row. They start as zeros.
  void* piece_sums;   // Rule::Terms.
  void* totals;       // Rule::Total.
};

// A launch may begin before the one ahead of it has ended. This waits for that one's results, and
// lets the next begin.
__device__ inline void AwaitLaunchAhead() {
  NV_IF_TARGET(NV_PROVIDES_SM_90,
               (cudaTriggerProgrammaticLaunchCompletion(); cudaGridDependencySynchronize();))
}

// A lane's next few entries, whose loads are all in flight at once.
template <typename Real, int kCount>
struct Entries {
  int32_t columns[kCount];  // -1 past the end.
  Real values[kCount];

  // `next()` gives each entry's position, or -1. `load(address)` reads one.
  template <typename Next, typename Load>
  __device__ Entries(const SplitMatrix& matrix, Next next, Load load) {
    int32_t at[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      at[i] = next();
      columns[i] = at[i] >= 0 ? load(matrix.columns + at[i]) : -1;
    }
    const auto fill = [&]<typename Stored>(const Stored* from) {
      Stored stored[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) stored[i] = at[i] >= 0 ? load(from + at[i]) : 0;
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] = static_cast<Real>(stored[i]);
    };
    matrix.values != nullptr ? fill(matrix.values) : fill(matrix.narrow_values);
  }

  // They are read once, so they need not stay in the cache.
  __device__ Entries(const SplitMatrix& matrix, Strand& strand)
      : Entries(matrix, [&] { return strand.Next(); }, [](const auto* at) { return __ldcs(at); }) {}

  // Adds their terms, for the system whose vectors begin at `first`.
  template <typename Rule>
  __device__ void AddTo(typename Rule::Terms& sums, const Pass<Rule>& pass, int64_t first) const {
    Real x[kCount];
    Real companions[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      x[i] = columns[i] >= 0 ? (pass.rule.x + first)[columns[i]] : 0;
      companions[i] = columns[i] >= 0 ? pass.CompanionAt(first + columns[i]) : 0;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums += pass.Term(values[i], x[i], companions[i]);
  }
};

template <typename Terms>
__device__ void AddOverLanes(Terms& sums, int lanes) {
  for (auto& sum : sums.value) sum = OverWarp(sum, [](auto a, auto b) { return a + b; }, lanes);
}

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

}  // namespace headrace::cuda
