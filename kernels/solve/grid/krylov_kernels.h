// The kernels that join a float32 multigrid cycle to a float64 iterate.
#pragma once

#include <array>

#include "kernels/solve/grid/doubt.h"
#include "kernels/solve/grid/equation_kernels.h"

namespace headrace::grid {

// Chooses CG's next direction, z + beta p, and the step along it, from one pass over z, p and r.
// Beta makes it conjugate to p whatever rounding did to z. The state's `rho` is p . A p.
// Works by stacks.
template <typename Stencil>
struct ChooseStep {
  using Total = Sums<4>;
  static constexpr bool kHeavy = true;

  // With less than this share of z's energy left, z was all but parallel to p.
  static constexpr double kLeastNovelty = 1e-4;

  Extent extent;
  Systems systems;
  Stencil stencil;  // Of A / unit.
  double unit;
  const float* r;
  const float* z;
  const float* p;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE Total operator()(Cell stack) const {
    const auto products = [&](const Point& point, int64_t i) {
      const auto around = ValuesAround(stencil, z, stack.system, point);
      const float az = Multiply(stencil.RowAt(point), around);
      return std::array{around(kCentre) * az, p[i] * az, around(kCentre) * r[i], p[i] * r[i]};
    };
    float sums[4] = {};
    ForEachInStack(stencil, stack, products, [&](int64_t, const std::array<float, 4>& terms) {
      Unrolled<0, 4>([&](int i) { sums[i] += terms[i]; });
    });
    return {{sums[0], sums[1], sums[2], sums[3]}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    const auto [z_az, p_az, z_r, p_r] = sums.value;
    SystemState& state = systems.states[system];
    state.beta = -SafeQuotient(p_az, state.rho);
    if (!(z_az + state.beta * p_az > kLeastNovelty * z_az)) state.beta = 0;
    state.rho = z_az + state.beta * p_az;
    state.alpha = SafeQuotient(z_r + state.beta * p_r, state.rho) / ResidualGain(state) / unit;
    state.omega = SafeQuotient(1, state.residual * state.b_norm);
  }
};

// p = z + beta p, and x += alpha p.
struct TakeStep {
  Extent extent;
  Systems systems;
  const float* z;
  float* p;
  double* x;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE double operator()(Cell cell) const {
    const SystemState& state = systems.states[cell.system];
    const double direction = z[cell.flat] + state.beta * p[cell.flat];
    x[cell.flat] += state.alpha * direction;
    p[cell.flat] = static_cast<float>(direction);
    return state.alpha * direction;
  }
};

struct NarrowResidual {
  Extent extent;
  Systems systems;
  const double* from;
  float* to;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell cell) const { to[cell.flat] = ForCycle(from[cell.flat]); }
};

struct WidenCorrection {
  Extent extent;
  Systems systems;
  double factor;
  const float* from;
  double* to;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE double operator()(Cell cell) const {
    return to[cell.flat] = factor * from[cell.flat];
  }
};

using KrylovKernels =
    KernelList<ForFineStencils<ChooseStep, float>, TakeStep, NarrowResidual, WidenCorrection,
               DoubtFirstIterates, Doubting<TakeStep>, Doubting<WidenCorrection>>;

}  // namespace headrace::grid
