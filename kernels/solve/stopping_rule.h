// When an iterative solve ends. It runs on the device, so where slices fall changes no bit.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/backend/portable.h"
#include "kernels/solve/options.h"

namespace headrace {

// Where one system's solve stands. Starts as zeros.
struct SystemState {
  enum class Fault : uint8_t { kNone, kNonFiniteB, kNonFiniteX0, kIncompatible };

  double scale;          // The power of two that b and x0 were multiplied by.
  double b_norm;         // |b|
  double scaled_b_norm;  // |b / diagonal|
  double null_mean;      // The mean that was last removed over a region that nothing anchors.
  double null_norm;      // The norm of the part of b that no x can produce.
  double residual;       // |r| / |b|
  double first_error;
  double best_error;
  int64_t best_iteration;
  int64_t iterations;
  Outcome outcome;
  Fault fault;

  HR_PORTABLE bool finished() const {
    return outcome != Outcome::kRunning || fault != Fault::kNone;
  }
};

// The squares of |r|, |r / diagonal| and ||A||x||.
using ResidualSums = Sums<3>;

// One row's share, given the sum of |a_ij x_j| over it.
HR_PORTABLE inline ResidualSums RowResidual(double r, double inverse_diagonal, double magnitude) {
  const double scaled = r * inverse_diagonal;
  return {{r * r, scaled * scaled, magnitude * magnitude}};
}

struct StoppingRule {
  static constexpr double kDefaultRtol = 1e-8;
  static constexpr double kLoosestDefaultRtol = 1e-6;

  // Growth alone is no divergence: positive definite systems can rise before they fall.
  static constexpr double kDivergentGrowth = 1e10;

  // An error this near the rounding floor that has stopped falling will not fall again.
  static constexpr double kNearFloor = 1e3;

  double rtol;  // Negative for the default.
  double atol;
  int64_t max_iterations;

  // The relative residual to reach, where rounding allows none below `floor`.
  HR_PORTABLE double Tolerance(const SystemState& state, double floor) const {
    const double relative = rtol >= 0 ? rtol : fmin(fmax(kDefaultRtol, floor), kLoosestDefaultRtol);
    return fmax(relative, atol * state.scale / state.b_norm);
  }

  // Judges the true residual of the iterate after `iterations`.
  HR_PORTABLE void Judge(SystemState& state, const ResidualSums& sums, int64_t iterations) const {
    state.iterations = iterations;
    state.residual = sqrt(sums[0] + state.null_norm * state.null_norm) / state.b_norm;
    const double error = fmax(state.residual, sqrt(sums[1]) / state.scaled_b_norm);
    const double floor = DBL_EPSILON * sqrt(sums[2]) / state.b_norm;
    if (iterations == 0) state.first_error = error;
    if (iterations == 0 || error < state.best_error) {
      state.best_error = error;
      state.best_iteration = iterations;
    }
    const int64_t patience = 50 + iterations / 10;

    if (!(state.residual <= DBL_MAX) || error > kDivergentGrowth * fmax(state.first_error, 1.0)) {
      state.outcome = Outcome::kDiverged;
    } else if (error <= Tolerance(state, floor)) {
      state.outcome = Outcome::kConverged;
    } else if (iterations - state.best_iteration > patience && error < kNearFloor * floor) {
      state.outcome = Outcome::kStagnated;
    } else if (iterations >= max_iterations) {
      state.outcome = Outcome::kMaxIterations;
    }
  }
};

// What a kernel does with the residual that it has summed.
struct Verdict {
  StoppingRule rule;
  int64_t iterations;
  double* log;  // Takes each running system's residual.

  HR_PORTABLE void Pass(SystemState* states, int64_t system, const ResidualSums& sums) const {
    rule.Judge(states[system], sums, iterations);
    log[system] = states[system].residual;
  }
};

}  // namespace headrace
