// The kernels of Gauss-Seidel on grids.
#pragma once

#include "kernels/solve/grid/colours.h"
#include "kernels/solve/grid/stencil_kernel.h"
#include "kernels/solve/grid/stencils.h"

namespace headrace::grid {

// Where relaxation takes `u`, given the value that balances its row. Symmetric sweeps relax a
// colour twice running where they turn round, and both times find the same balance.
template <typename T>
HR_PORTABLE T Relaxed(T u, T balanced, T omega, bool twice) {
  if (omega == 1) return balanced;
  const T once = OverRelax(u, balanced, omega);
  return twice ? OverRelax(once, balanced, omega) : once;
}

// Relaxes the cells of one colour, in place.
template <typename Stencil>
struct RelaxColour : StencilKernel<Stencil> {
  using T = typename Stencil::Real;

  T omega;
  T b_scale;
  const T* b;
  T* u;
  Colour colour;
  bool twice;

  HR_PORTABLE void operator()(auto cell) const {
    const Stencil& stencil = this->stencil;
    Point p = PointOf<Stencil::kRank>(cell);
    Unrolled<kAxes - Stencil::kRank, kAxes>([&](int axis) {
      p.at[axis] = colour.begin[axis] + (axis == kX ? 2 : Colours<Stencil>::kStep) * p[axis];
    });
    if constexpr (Stencil::kStar) {
      p.at[kX] += (p[0] ^ p[1] ^ colour.begin[kX] ^ colour.parity) & 1;
      if (!p.inner[kX] && p[kX] >= colour.end[kX]) return;
    }
    const auto row = stencil.RowAt(p);
    const auto around = ValuesAround(stencil, u, cell.system, p);
    const int64_t i = cell.system * stencil.lattice.cells() + around.places(kCentre);
    u[i] = Relaxed(u[i], (b[i] * b_scale + Pull(row, around)) * row.inverse, omega, twice);
  }

  // Launches this kernel for colour number `i`. A Team is a Stream, or a block of threads.
  template <typename Team>
  HR_PORTABLE void Launch(Team& team, int i, bool relaxes_twice = false) {
    colour = Colours<Stencil>(this->stencil.lattice)[i];
    twice = relaxes_twice;
    this->extent = Colours<Stencil>::ExtentOf(colour, this->systems.count);
    if (this->extent.cells() > 0) team.Launch(*this);
  }

  // Launches it for each colour of `sweeps` sweeps that all go one way.
  template <typename Team>
  HR_PORTABLE void Sweep(Team& team, Direction direction, int64_t sweeps) {
    const int colours = Colours<Stencil>(this->stencil.lattice).count();
    for (int64_t sweep = 0; sweep < sweeps; ++sweep) {
      for (int i = 0; i < colours; ++i) {
        Launch(team, direction == Direction::kForward ? i : colours - 1 - i);
      }
    }
  }
};

// Several red-black sweeps in one pass over memory, on a lattice with no seam. A back end that
// offers this adds a BlockedSweepLimit to its registry too.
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

  // The half-sweeps from this one on, counting from 0, relax twice.
  int first_twice = kNever;
  static constexpr int kNever = 1 << 30;
};

template <typename Stencil>
struct BlockedSweepLimit {
  // How many sweeps a pass can do on a lattice: 0 where a launch for each colour would be faster.
  int (*most_sweeps)(const Lattice& lattice);
};

using SweepKernels =
    KernelList<ForFineStencils<RelaxColour, float>, ForFineStencils<RelaxColour, double>,
               ForCoarseStencils<RelaxColour>>;

}  // namespace headrace::grid
