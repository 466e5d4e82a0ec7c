// What the kernels of a solve on a grid begin with.
#pragma once

#include "kernels/solve/iteration.h"

namespace headrace::grid {

// Covers `extent`, less the systems that are not selected.
struct SystemKernel {
  Extent extent;
  Systems systems;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
};

template <typename Stencil>
struct StencilKernel : SystemKernel {
  static constexpr bool kHeavy = true;
  static constexpr int kRank = Stencil::kRank;

  Stencil stencil;
};

}  // namespace headrace::grid
