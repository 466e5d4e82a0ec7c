// The kernels that join a float32 multigrid cycle to a float64 iterate.
#pragma once

#include <array>

#include "kernels/solve/grid/equation_kernels.h"

namespace headrace::grid {

// Chooses CG's next direction, z + beta p, and the step along it, from one pass over z, p and r.
// Beta makes it conjugate to p whatever rounding did to z. The state's `rho` is p . A p.
// Works by stacks.
template <typename Stencil>
struct ChooseStep : StencilKernel<Stencil> {
  using Total = Sums<4>;

  // With less than this share of z's energy left, z was all but parallel to p.
  static constexpr double kLeastNovelty = 1e-4;

  double unit;  // The stencil is that of A / unit.
  const float* r;
  const float* z;
  const float* p;

  HR_PORTABLE Total operator()(auto stack) const {
    const Stencil& stencil = this->stencil;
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
    SystemState& state = this->systems.states[system];
    state.beta = -SafeQuotient(p_az, state.rho);
    if (!(z_az + state.beta * p_az > kLeastNovelty * z_az)) state.beta = 0;
    state.rho = z_az + state.beta * p_az;
    state.alpha = SafeQuotient(z_r + state.beta * p_r, state.rho) / ResidualGain(state) / unit;
    state.omega = SafeQuotient(1, state.residual * state.b_norm);
  }
};

// p = z + beta p, and x += alpha p.
struct TakeStep : SystemKernel {
  const float* z;
  float* p;
  double* x;

  HR_PORTABLE void operator()(Cell cell) const { Take(cell); }

  // Returns the change in x.
  HR_PORTABLE double Take(const Cell& cell) const {
    const SystemState& state = systems.states[cell.system];
    const double direction = z[cell.flat] + state.beta * p[cell.flat];
    x[cell.flat] += state.alpha * direction;
    p[cell.flat] = static_cast<float>(direction);
    return state.alpha * direction;
  }
};

// Little flows into a region that a low conductivity seals off, so the residual hardly depends on
// the level of x there. The cycle's corrections do. This takes the step, and leaves the iterate in
// doubt until the steps are small too.
struct TakeDoubtedStep : TakeStep {
  using Total = Maxima<2>;

  // A step measures the error that came before it, so it may be this many tolerances.
  static constexpr double kSlack = 10;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double change = Take(cell);
    return {{fabs(change), fabs(x[cell.flat])}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& maxima) const {
    const auto [largest_change, largest_x] = maxima.value;
    const double doubt = largest_change / kSlack;
    // A tighter rtol than the default is asked of the residual alone.
    const bool settled = doubt <= StoppingRule::kDefaultRtol * largest_x;
    systems.states[system].doubt = settled ? 0 : fmin(doubt / largest_x, 1.0);
  }
};

// Before the first step nothing is known. One cell for each system.
struct DoubtFirstIterates : SystemKernel {
  HR_PORTABLE void operator()(Cell cell) const { systems.states[cell.system].doubt = 1; }
};

struct NarrowResidual : SystemKernel {
  const double* from;
  float* to;

  HR_PORTABLE void operator()(Cell cell) const { to[cell.flat] = ForCycle(from[cell.flat]); }
};

struct WidenCorrection : SystemKernel {
  double factor;
  const float* from;
  double* to;

  HR_PORTABLE void operator()(Cell cell) const { to[cell.flat] = factor * from[cell.flat]; }
};

using StepChoiceKernels = ForFineStencils<ChooseStep, float>;
using KrylovKernels =
    KernelList<TakeStep, TakeDoubtedStep, DoubtFirstIterates, NarrowResidual, WidenCorrection>;

}  // namespace headrace::grid
