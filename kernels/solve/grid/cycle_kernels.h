// The kernels of a multigrid cycle, all in float32.
#pragma once

#include "kernels/solve/grid/interpolation.h"
#include "kernels/solve/grid/stacks.h"
#include "kernels/solve/operator.h"

namespace headrace::grid {

// On each level, before the coarse correction and again after it.
inline constexpr int kSmoothingSweeps = 2;

// On a coarse level, a patch of high conductivity can fall between the next level's cells. Sweeps
// alone must then correct it, which over-relaxation speeds up at no cost to smooth problems.
template <typename Stencil>
inline constexpr float kSmoothingOmega = Stencil::kStar ? 1 : 1.3F;

// r = b - A x, by stacks.
template <typename Stencil>
struct LevelResidual {
  static constexpr bool kHeavy = true;

  Extent extent;
  Systems systems;
  Stencil stencil;
  const float* b;
  const float* x;
  float* r;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell stack) const {
    const auto residual = [&](const Point& p, int64_t i) {
      return b[i] - Multiply(stencil.RowAt(p), ValuesAround(stencil, x, stack.system, p));
    };
    ForEachInStack(stencil, stack, residual, [&](int64_t i, float value) { r[i] = value; });
  }
};

// coarse = P^T fine. One cell for each coarse one.
template <int kRank>
struct Restrict {
  static constexpr bool kHeavy = true;

  Extent extent;
  Systems systems;
  Interpolation interpolation;
  const float* fine;
  float* coarse;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell cell) const {
    const Lattice& lattice = interpolation.fine;
    const Point p = PointOf<kRank>(cell);
    const Around<float> around = {lattice.Of(cell.system, fine),
                                  lattice.PlacesAround<kRank>(interpolation.FineOf(p))};
    coarse[cell.flat] = interpolation.Gather<kRank>(p, around);
  }
};

// fine += P coarse. One cell for each coarse one.
template <int kRank>
struct Prolong {
  static constexpr bool kHeavy = true;

  Extent extent;
  Systems systems;
  Interpolation interpolation;
  const float* coarse;
  float* fine;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell cell) const {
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
          Unrolled<0, kAxes>(
              [&](int axis) { exists &= step[axis] == 0 || own[axis] + 1 < lattice.size[axis]; });
          if (!exists) return;
          to[child] = x + lattice.Index(step);
          sums[child] = *to[child] + share;
        });
    Unrolled<kCentre, kBoxCells>([&](int child) {
      if (to[child] != nullptr) *to[child] = sums[child];
    });
  }
};

// The two halves of a level's work, which a back end may offer as one launch each. They are used
// only where y and x are both halved, and neither has a seam.
template <typename Stencil>
struct Leg {
  Systems systems;
  Stencil stencil;
  Interpolation interpolation;
  const float* b;
  float* smoothed;
};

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

using CycleKernels =
    KernelList<ForFineStencils<LevelResidual, float>, ForCoarseStencils<LevelResidual>, Restrict<2>,
               Restrict<3>, Prolong<2>, Prolong<3>>;

}  // namespace headrace::grid
