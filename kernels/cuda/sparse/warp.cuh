// For kernels whose blocks are one warp wide, with a warp for each threadIdx.y.
#pragma once

#include <cub/util_ptx.cuh>

namespace headrace::cuda {

inline constexpr int kWarpLanes = 32;
inline constexpr unsigned kWholeWarp = ~0U;

__device__ inline int Lane() { return static_cast<int>(threadIdx.x); }

// Combines the values of each `lanes` neighbouring lanes, and gives all of them the result.
template <typename T, typename Combine>
__device__ T OverWarp(T value, Combine combine, int lanes = kWarpLanes) {
  for (int step = lanes / 2; step > 0; step /= 2) {
    value = combine(value, cub::ShuffleIndex<kWarpLanes>(value, Lane() ^ step, kWholeWarp));
  }
  return value;
}

}  // namespace headrace::cuda
