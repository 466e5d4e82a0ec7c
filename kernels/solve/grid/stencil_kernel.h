// What the kernels that read a grid's stencil begin with.
#pragma once

#include "kernels/solve/iteration.h"

namespace headrace::grid {

template <typename Stencil>
struct StencilKernel : SystemKernel {
  static constexpr bool kHeavy = true;
  static constexpr int kRank = Stencil::kRank;

  Stencil stencil;
};

}  // namespace headrace::grid
