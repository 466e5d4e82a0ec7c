// Kernels on whole vectors that know nothing of the operator.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/backend/portable.h"
#include "kernels/solve/operator.h"

namespace headrace {

// Copies b and x0 from the items into the batch's vectors. Either may be null, to skip it.
template <typename T>
struct LoadSystems {
  Extent extent;
  SystemSources sources;
  const int32_t* order;  // See Operator.
  T* b;
  T* x;

  HR_PORTABLE void operator()(Cell cell) const {
    const SystemSource& source = sources.Of(cell.system);
    const int64_t system = sources.WithinItem(cell.system);
    const int64_t i = order == nullptr ? cell.x : order[cell.x];
    if (b != nullptr) b[cell.flat] = static_cast<T>(source.b[system * extent.columns + i]);
    if (x != nullptr) x[cell.flat] = static_cast<T>(source.x0[system * source.x0_stride + i]);
  }
};

// Copies the iterates, less their scaling, to the items' outputs. Finds the solutions that do not
// fit a To.
template <typename From, typename To>
struct StoreSystems {
  Extent extent;
  SystemSources sources;
  const int32_t* order;
  SystemState* states;  // Null if nothing was scaled.
  const From* x;

  HR_PORTABLE bool Skips(int64_t system) const { return sources.Of(system).x == nullptr; }
  HR_PORTABLE void operator()(Cell cell) const {
    To* const to = static_cast<To*>(sources.Of(cell.system).x);
    const int64_t i = order == nullptr ? cell.x : order[cell.x];
    const auto value = static_cast<To>(
        states == nullptr ? x[cell.flat] : x[cell.flat] / states[cell.system].scale);
    to[sources.WithinItem(cell.system) * extent.columns + i] = value;
    if (states != nullptr && !(fabs(value) <= DBL_MAX) &&
        states[cell.system].outcome == Outcome::kConverged) {
      states[cell.system].fault = SystemState::Fault::kOverflow;
    }
  }
};

// Finds NaNs and infinities, and the power of two that brings b near 1, so that its squares
// neither overflow nor vanish.
template <typename T>
struct InspectSystems {
  using Total = Maxima<2>;

  // Within this many powers of two, b is near enough, which saves a pass.
  static constexpr int kHarmlessExponent = 8;

  Extent extent;
  SystemState* states;
  const T* b;
  const T* x;

  HR_PORTABLE static double Magnitude(double v) { return v == v ? fabs(v) : INFINITY; }

  HR_PORTABLE Total operator()(Cell cell) const {
    return {{Magnitude(b[cell.flat]), Magnitude(x[cell.flat])}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& maxima) const {
    const auto [largest_b, largest_x] = maxima.value;
    SystemState& state = states[system];
    if (largest_x > DBL_MAX) state.fault = SystemState::Fault::kNonFiniteX0;
    if (largest_b > DBL_MAX) state.fault = SystemState::Fault::kNonFiniteB;
    int exponent = 0;
    if (!state.finished()) frexp(largest_b, &exponent);
    if (abs(exponent) <= kHarmlessExponent) exponent = 0;
    state.scale = ldexp(1.0, exponent < -1022 ? 1022 : exponent > 1022 ? -1022 : -exponent);
  }
};

struct ScaleSystems {
  Extent extent;
  Systems systems;
  double* b;
  double* x;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.states[system].scale == 1; }
  HR_PORTABLE void operator()(Cell cell) const {
    b[cell.flat] *= systems.states[cell.system].scale;
    x[cell.flat] *= systems.states[cell.system].scale;
  }
};

// x = 0 solves b = 0, whatever x0 was.
struct ClearTrivialSystems {
  Extent extent;
  const SystemState* states;
  double* x;

  HR_PORTABLE bool Skips(int64_t system) const { return states[system].b_norm != 0; }
  HR_PORTABLE void operator()(Cell cell) const { x[cell.flat] = 0; }
};

// Ends the systems that need no iteration: b is 0, or has no solution. One cell for each system.
struct SettleSystems {
  Extent extent;
  Systems systems;
  StoppingRule rule;

  HR_PORTABLE void operator()(Cell cell) const {
    SystemState& state = systems.states[cell.x];
    if (state.finished()) return;
    const bool nothing_left = state.b_norm == 0;
    state.b_norm = hypot(state.b_norm, state.null_norm);
    if (state.null_norm > 0) state.residual = state.null_norm / state.b_norm;
    if (state.null_norm > 0 && state.residual > rule.Tolerance(state, 0)) {
      state.fault = SystemState::Fault::kIncompatible;
    } else if (nothing_left) {
      state.outcome = Outcome::kConverged;
    }
  }
};

// Has the systems that got nowhere start again from x = 0, if they have iterations left.
struct RestartSystems {
  using Total = Sums<1>;  // Unused: only Finish may change what Skips reads.

  Extent extent;
  SystemState* states;
  int64_t max_iterations;
  double* x;

  HR_PORTABLE static bool Restarts(const SystemState& state, int64_t max_iterations) {
    return state.got_nowhere() && state.iterations < max_iterations;
  }

  HR_PORTABLE bool Skips(int64_t system) const { return !Restarts(states[system], max_iterations); }
  HR_PORTABLE Total operator()(Cell cell) const {
    x[cell.flat] = 0;
    return {};
  }
  HR_PORTABLE void Finish(int64_t system, Total /*total*/) const {
    states[system].outcome = Outcome::kRunning;
    states[system].verdicts = 0;
  }
};

using VectorKernels =
    KernelList<LoadSystems<float>, LoadSystems<double>, StoreSystems<float, float>,
               StoreSystems<double, float>, StoreSystems<double, double>, InspectSystems<float>,
               InspectSystems<double>, ScaleSystems, ClearTrivialSystems, SettleSystems,
               RestartSystems>;

}  // namespace headrace
