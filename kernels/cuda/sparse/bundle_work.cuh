// What a warp does with one bundle in any pass.
#pragma once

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

  // For each system and bundle. The first two start as zeros.
  int32_t* arrivals;  // At the first piece of a row.
  void* piece_sums;   // Rule::Terms, or in a chain their mailboxes.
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

  // `strand.Next()` gives each entry's position, or -1. They are read once, so they need not stay
  // in the cache.
  __device__ Entries(const SplitMatrix& matrix, auto& strand) {
    int32_t at[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      at[i] = strand.Next();
      columns[i] = at[i] >= 0 ? __ldcs(matrix.columns + at[i]) : -1;
    }
    const auto fill = [&]<typename Stored>(const Stored* from) {
      Stored stored[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) stored[i] = at[i] >= 0 ? __ldcs(from + at[i]) : 0;
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] = static_cast<Real>(stored[i]);
    };
    matrix.WithValues(fill);
  }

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
  const auto add = [](Terms a, const Terms& b) {
    a += b;
    return a;
  };
  sums = OverWarp(sums, add, lanes);
}

}  // namespace headrace::cuda
