// The kernels that multiply by a grid's operator in float64.
#pragma once

#include "kernels/solve/grid/stacks.h"
#include "kernels/solve/grid/stencil_kernel.h"
#include "kernels/solve/grid/stencils.h"

namespace headrace::grid {

// A residual as multigrid takes it, with room left in float32 for the solution.
HR_PORTABLE inline float ForCycle(double r) {
  constexpr float kLargest = 1e12F;
  const auto narrow = static_cast<float>(r);
  return narrow > kLargest ? kLargest : narrow < -kLargest ? -kLargest : narrow;
}

// What a system's residual is multiplied by on its way to float32. CG keeps it in `omega`.
HR_PORTABLE inline double ResidualGain(const SystemState& state) {
  return state.omega == 0 ? 1 : state.omega;
}

// y = A x, by stacks.
template <typename Stencil, typename T>
struct ApplyStencil : StencilKernel<Stencil> {
  const T* x;
  T* y;

  HR_PORTABLE void operator()(auto stack) const {
    const Stencil& stencil = this->stencil;
    const auto product = [&](const Point& p, int64_t /*i*/) {
      const auto row = stencil.RowAt(p);
      const double sum = Multiply(row, ValuesAround(stencil, x, stack.system, p));
      return row.inverse == 0 ? 0 : static_cast<T>(sum);
    };
    ForEachInStack(stencil, stack, product, [&](int64_t i, T value) { y[i] = value; });
  }
};

template <typename Stencil>
using ApplyToFloat32 = ApplyStencil<Stencil, float>;
template <typename Stencil>
using ApplyToFloat64 = ApplyStencil<Stencil, double>;

template <typename Stencil>
struct MeasureStencilRightSide : StencilKernel<Stencil> {
  using Total = ResidualSums;
  static constexpr bool kHeavy = false;

  const double* b;

  HR_PORTABLE Total operator()(auto cell) const {
    const Stencil& stencil = this->stencil;
    return RowResidual(b[cell.flat], stencil.RowAt(PointOf<Stencil::kRank>(cell)).inverse, 0);
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    this->systems.states[system].b_norm = sqrt(sums[0]);
    this->systems.states[system].scaled_b_norm = sqrt(sums[1]);
  }
};

// Passes a verdict on b - A x, and writes that to whichever of `r` and `cycle_r` is not null.
// Works by stacks.
template <typename Stencil>
struct JudgeStencilResidual : StencilKernel<Stencil> {
  using Total = ResidualSums;

  const double* b;
  const double* x;
  Verdict verdict;
  double* r = nullptr;
  float* cycle_r = nullptr;

  HR_PORTABLE Total operator()(auto stack) const {
    const Stencil& stencil = this->stencil;
    const double gain = ResidualGain(this->systems.states[stack.system]);
    Total sums = {};
    const auto measure = [&](const Point& p, int64_t i) {
      const auto row = stencil.RowAt(p);
      const auto u = ValuesAround(stencil, x, stack.system, p);
      const double difference = b[i] - Multiply(row, u);
      const double magnitude = Diagonal(row) * fabs(u(kCentre)) +
                               Pull(row, [&](int neighbour) { return fabs(u(neighbour)); });
      const double residual = row.inverse == 0 ? 0 : difference;
      sums = sums + RowResidual(residual, row.inverse, row.inverse == 0 ? 0 : magnitude);
      return residual;
    };
    ForEachInStack(stencil, stack, measure, [&](int64_t i, double residual) {
      if (r != nullptr) r[i] = residual;
      if (cycle_r != nullptr) cycle_r[i] = ForCycle(residual * gain);
    });
    return sums;
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    verdict.Pass(this->systems.states, system, sums);
  }
};

using EquationKernels =
    KernelList<ForFineStencils<ApplyToFloat32, double>, ForFineStencils<ApplyToFloat64, double>,
               ForFineStencils<MeasureStencilRightSide, double>,
               ForFineStencils<JudgeStencilResidual, double>>;

}  // namespace headrace::grid
