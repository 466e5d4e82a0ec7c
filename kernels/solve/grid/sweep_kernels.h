// The kernels of Gauss-Seidel on grids.
#pragma once

#include "kernels/solve/grid/stencils.h"
#include "kernels/solve/operator.h"

namespace headrace::grid {

// Cells of which no two are neighbours: every other one along x, in a box.
struct Colour {
  int begin[kAxes];
  int end[kAxes];
  int parity;  // For a star: of the cells' index sum. Otherwise z and y step by two as well.
};

// Relaxes the cells of one colour, in place.
template <typename Stencil>
struct RelaxColour {
  using T = typename Stencil::Real;
  static constexpr int kStep = Stencil::kStar ? 1 : 2;
  static constexpr bool kHeavy = true;

  Extent extent;
  Systems systems;
  Stencil stencil;
  Colour colour;
  T omega;
  T b_scale;
  const T* b;
  T* u;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell cell) const {
    Point p = PointOf<Stencil::kRank>(cell);
    Unrolled<kAxes - Stencil::kRank, kAxes>(
        [&](int axis) { p.at[axis] = colour.begin[axis] + (axis == kX ? 2 : kStep) * p[axis]; });
    if constexpr (Stencil::kStar) {
      p.at[kX] += (p[0] ^ p[1] ^ p[2] ^ colour.parity) & 1;
      if (p[kX] >= colour.end[kX]) return;
    }
    const auto row = stencil.RowAt(p);
    const auto around = ValuesAround(stencil, u, cell.system, p);
    const int64_t i = cell.system * stencil.lattice.cells() + around.places(kCentre);
    const T balanced = (b[i] * b_scale + Pull(row, around)) * row.inverse;
    u[i] = omega == 1 ? balanced : OverRelax(u[i], balanced, omega);
  }
};

// Several red-black sweeps in one pass over memory, on a lattice with no periodic axis. A back end
// that offers this adds a BlockedSweepLimit to its registry too.
template <typename Stencil>
struct BlockedSweeps {
  using T = typename Stencil::Real;

  Systems systems;
  Stencil stencil;
  int sweeps;
  int first_parity;
  T omega;
  T b_scale;
  const T* b;
  const T* from;  // Null for zeros. Never `to`.
  T* to;
};

template <typename Stencil>
struct BlockedSweepLimit {
  int most_sweeps;
};

using SweepKernels =
    KernelList<ForFineStencils<RelaxColour, float>, ForFineStencils<RelaxColour, double>,
               ForCoarseStencils<RelaxColour>>;

}  // namespace headrace::grid
