// The kernels of a multigrid cycle, all in float32.
#pragma once

#include "kernels/solve/grid/interpolation.h"
#include "kernels/solve/grid/stacks.h"
#include "kernels/solve/grid/stencil_kernel.h"

namespace headrace::grid {

// On each level, before the coarse correction and again after it.
inline constexpr int kSmoothingSweeps = 2;

// On a coarse level, a patch of high conductivity can fall between the next level's cells. Sweeps
// alone must then correct it, which over-relaxation speeds up at no cost to smooth problems.
template <typename Stencil>
inline constexpr float kSmoothingOmega = Stencil::kStar ? 1 : 1.3F;

// r = b - A x, by stacks.
template <typename Stencil>
struct LevelResidual : StencilKernel<Stencil> {
  const float* b;
  const float* x;
  float* r;

  HR_PORTABLE void operator()(auto stack) const {
    const Stencil& stencil = this->stencil;
    const auto residual = [&](const Point& p, int64_t i) {
      return b[i] - Multiply(stencil.RowAt(p), ValuesAround(stencil, x, stack.system, p));
    };
    ForEachInStack(stencil, stack, residual, [&](int64_t i, float value) { r[i] = value; });
  }
};

// One cell for each coarse one.
struct Transfer : SystemKernel {
  static constexpr bool kHeavy = true;

  Interpolation interpolation;
};

// coarse = P^T fine.
template <int kRankOf>
struct Restrict : Transfer {
  static constexpr int kRank = kRankOf;

  const float* fine;
  float* coarse;

  HR_PORTABLE void operator()(auto cell) const {
    const Lattice& lattice = interpolation.fine;
    const Point p = PointOf<kRank>(cell);
    const Around<float> around = {lattice.Of(cell.system, fine),
                                  lattice.PlacesAround<kRank>(interpolation.FineOf(p))};
    coarse[cell.flat] = interpolation.Gather<kRank>(p, around);
  }
};

// fine += P coarse.
template <int kRankOf>
struct Prolong : Transfer {
  static constexpr int kRank = kRankOf;

  const float* coarse;
  float* fine;

  HR_PORTABLE void operator()(auto cell) const {
    const Lattice& lattice = interpolation.fine;
    const Point p = PointOf<kRank>(cell);
    const Point own = interpolation.FineOf(p);
    float* const x = lattice.Of(cell.system, fine) + lattice.Index(own);

    // All loads come before the first store, so that they can overlap.
    float* to[kBoxCells] = {};
    float sums[kBoxCells];
    interpolation.Spread<kRank>(
        p, interpolation.coarse.Of(cell.system, coarse), [&](int child, float share) {
          const Point step = {{StepTo(child, 0), StepTo(child, 1), StepTo(child, 2)}};
          bool exists = true;
          Unrolled<0, kAxes>([&](int axis) {
            exists &= step[axis] == 0 || own.inner[axis] || own[axis] + 1 < lattice.size[axis];
          });
          if (!exists) return;
          to[child] = x + lattice.Index(step);
          sums[child] = *to[child] + share;
        });
    Unrolled<kCentre, kBoxCells>([&](int child) {
      if (to[child] != nullptr) *to[child] = sums[child];
    });
  }
};

// What a level does around its sweeps. A Team is a Stream, or a block of threads.
template <typename Stencil>
struct Leg {
  Systems systems;
  Stencil stencil;
  Interpolation interpolation;
  const float* b;
  float* smoothed;

  template <typename Team>
  HR_PORTABLE void RestrictResidual(Team& team, float* residual, float* coarse_b) const {
    team.Launch(LevelResidual<Stencil>{ByStacks(stencil, systems), b, smoothed, residual});
    team.Launch(Restrict<Stencil::kRank>{ByCoarseCells(), residual, coarse_b});
  }

  template <typename Team>
  HR_PORTABLE void Correct(Team& team, const float* coarse_x) const {
    team.Launch(Prolong<Stencil::kRank>{ByCoarseCells(), coarse_x, smoothed});
  }

  HR_PORTABLE Transfer ByCoarseCells() const {
    return {{interpolation.coarse.Cells(systems.count), systems}, interpolation};
  }
};

// A back end may offer the next three as one launch each. The first two are used only where y and x
// are both halved, and neither has a seam.

// Sweeps forward from zero into `smoothed`, and restricts the residual.
template <typename Stencil>
struct Descent {
  Leg<Stencil> leg;
  float* coarse_b;
};

// Adds the coarse correction to `smoothed`, and sweeps backward from there into `x`.
template <typename Stencil>
struct Ascent {
  Leg<Stencil> leg;
  const float* coarse_x;
  float* x;
};

// One level's vectors, for all systems.
struct LevelVectors {
  float* b;
  float* x;
  float* spare;
};

// The whole cycle from a small coarse level down.
template <int kRank>
struct CycleTail {
  static constexpr int kMostCells = 5000;
  static constexpr int kMostLevels = 12;

  Systems systems;
  int last;  // The level with one cell.
  BoxStencil<kRank> stencils[kMostLevels];
  Interpolation down[kMostLevels];
  LevelVectors vectors[kMostLevels];
};

using CycleKernels =
    KernelList<ForFineStencils<LevelResidual, float>, ForCoarseStencils<LevelResidual>, Restrict<2>,
               Restrict<3>, Prolong<2>, Prolong<3>>;

}  // namespace headrace::grid
