// What the kernels of Krylov methods have in common.
#pragma once

#include "kernels/solve/steps.h"

namespace headrace {

// 1 / diagonal, up to the factor that the operator's scaled norms carry.
struct RowWeights {
  const double* diagonal = nullptr;  // Null to weigh all rows alike and measure no scaled norm.
  double factor = 1;

  HR_PORTABLE double operator[](int64_t row) const {
    return diagonal == nullptr ? 1 : factor / diagonal[row];
  }
};

// The iterate and its residual, which a method updates by recurrence.
struct KrylovVectors : SystemKernel {
  // The squares of |r| and of the weighted |r|, and a sum of the method's own.
  using MoveSums = Sums<3>;

  RowWeights weights;
  double* x;
  double* r;

  // Adds `step` to x, and takes its product with A from r. `own(r)` is the cell's share of the
  // third sum.
  template <typename Own>
  HR_PORTABLE MoveSums Move(const Cell& cell, double step, double product, Own own) const {
    const double next_x = x[cell.flat] + step;
    const double next_r = r[cell.flat] - product;
    const double scaled = weights[cell.x] * next_r;
    const MoveSums sums = {{next_r * next_r, scaled * scaled, own(next_r)}};
    x[cell.flat] = next_x;
    r[cell.flat] = next_r;
    return sums;
  }

  HR_PORTABLE void Judge(const Verdict& verdict, int64_t system, const MoveSums& sums,
                         bool broke_down) const {
    verdict.PassEstimate(systems.states, system, sums[0], weights.diagonal == nullptr ? 0 : sums[1],
                         broke_down);
  }
};

}  // namespace headrace
