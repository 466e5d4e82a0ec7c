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
  enum class Fault : uint8_t { kNone, kNonFiniteB, kNonFiniteX0, kIncompatible, kOverflow };

  double scale;          // The power of two that b and x0 were multiplied by.
  double b_norm;         // |b|
  double scaled_b_norm;  // |b / diagonal|
  double null_norm;      // The norm of the part of b that no x can produce.

  double residual;  // |r| / |b|
  double doubt;     // What a method can see of an error that the residual hides. Mostly 0.
  double error;     // The largest of those two and |r / diagonal| / |b / diagonal|.
  double aim;       // The error to reach.
  double first_residual;
  double first_error;
  double best_error;
  int64_t iterations;
  int64_t verdicts;
  int64_t fruitless_verdicts;  // Since the best error.

  // The scalars of a Krylov method.
  double rho;
  double first_rho;  // Of the last fresh start.
  double alpha;
  double beta;
  double omega;

  // Where the iterations began over which a method is measuring its gain.
  struct {
    int64_t iterations;
    double residual;
  } trial;

  // A method that updates r by recurrence pauses until the true residual has been judged. If that
  // is not the end, the method starts afresh from it.
  bool paused;
  bool fresh;
  bool stalled;     // Set by a method that knows a fresh start to be no use.
  bool descending;  // Set by CG while no step has shown A to be indefinite.

  Outcome outcome;
  Fault fault;

  HR_PORTABLE bool finished() const {
    return outcome != Outcome::kRunning || fault != Fault::kNone;
  }

  // Whether the method has failed outright, and not for want of precision or of time. On a definite
  // matrix CG lowers the error at every step, even while the residual stays high.
  HR_PORTABLE bool got_nowhere() const {
    constexpr double kHeadway = 0.01;
    if (descending && outcome == Outcome::kMaxIterations) return false;
    return outcome >= Outcome::kMaxIterations && !(residual < kHeadway);
  }
};

// The squares of |r|, |r / diagonal| and ||A||x||.
using ResidualSums = Sums<3>;

// One row's share, given the sum of |a_ij x_j| over it.
HR_PORTABLE inline ResidualSums RowResidual(double r, double inverse_diagonal, double magnitude) {
  const double scaled = r * inverse_diagonal;
  return {{r * r, scaled * scaled, magnitude * magnitude}};
}

// A Krylov method's quotient, or 0 where it has broken down.
HR_PORTABLE inline double SafeQuotient(double numerator, double denominator) {
  const double quotient = numerator / denominator;
  return fabs(quotient) <= DBL_MAX ? quotient : 0;
}

struct StoppingRule {
  static constexpr double kDefaultRtol = 1e-8;
  static constexpr double kLoosestDefaultRtol = 1e-6;

  // Growth alone is no divergence: positive definite systems can rise before they fall.
  static constexpr double kDivergentGrowth = 1e10;

  // An error this near the rounding floor that has stopped falling will not fall again.
  static constexpr double kNearFloor = 1e3;

  // Nor will one that so many fresh starts have not lowered.
  static constexpr int64_t kMostFruitlessRestarts = 8;

  double rtol;  // Negative for the default.
  double atol;
  int64_t max_iterations;
  int64_t patience;  // After so many verdicts without gain, the error has stopped falling.

  // The relative residual to reach, where rounding allows none below `floor`.
  HR_PORTABLE double Tolerance(const SystemState& state, double floor) const {
    const double relative = rtol >= 0 ? rtol : fmin(fmax(kDefaultRtol, floor), kLoosestDefaultRtol);
    return fmax(relative, atol * state.scale / state.b_norm);
  }

  // Judges the true residual.
  HR_PORTABLE void Judge(SystemState& state, const ResidualSums& sums) const {
    const double scaled = Measure(state, sums[0], sums[1]);
    const double floor = DBL_EPSILON * sqrt(sums[2]) / state.b_norm;
    const double tolerance = Tolerance(state, floor);
    const bool first = state.verdicts++ == 0;
    if (first) {
      state.first_residual = state.residual;
      state.first_error = state.error;
    }
    const bool gained = first || state.error < state.best_error;
    if (gained) state.best_error = state.error;
    state.fruitless_verdicts = gained ? 0 : state.fruitless_verdicts + 1;
    const bool stuck = state.paused ? state.fruitless_verdicts > kMostFruitlessRestarts
                                    : state.fruitless_verdicts > patience + state.verdicts / 10 &&
                                          fmax(state.residual, scaled) < kNearFloor * floor;

    // On a singular matrix, x descends without end, and soon lifts the floor past the tolerance.
    state.descending &= floor < 10 * tolerance;

    if (HasDiverged(state, scaled)) {
      state.outcome = Outcome::kDiverged;
    } else if (state.error <= tolerance) {
      state.outcome = Outcome::kConverged;
    } else if (stuck || state.stalled) {
      state.outcome = Outcome::kStagnated;
    } else if (state.iterations >= max_iterations) {
      state.outcome = Outcome::kMaxIterations;
    }

    // A recurrence that claimed too much must aim lower, though not past what it can resolve.
    const double margin = state.paused ? 0.25 * state.residual / state.error : 1;
    state.aim = fmax(margin * tolerance, DBL_EPSILON * state.residual);
    state.fresh = first || state.paused;
    state.paused = false;
  }

  // Judges a residual that came by recurrence, which can end nothing but can pause the system.
  HR_PORTABLE void JudgeEstimate(SystemState& state, double squares, double scaled_squares,
                                 bool broke_down) const {
    const double scaled = Measure(state, squares, scaled_squares);
    state.fresh = false;
    state.paused = broke_down || state.error <= state.aim || HasDiverged(state, scaled) ||
                   state.iterations >= max_iterations;
  }

 private:
  // Returns |r / diagonal| / |b / diagonal|.
  HR_PORTABLE static double Measure(SystemState& state, double squares, double scaled_squares) {
    state.residual = sqrt(squares + state.null_norm * state.null_norm) / state.b_norm;
    const double scaled = sqrt(scaled_squares) / state.scaled_b_norm;
    state.error = fmax(fmax(state.residual, scaled), state.doubt);
    return scaled;
  }

  // Rows of very different sizes can make either measure alone leap.
  HR_PORTABLE static bool HasDiverged(const SystemState& state, double scaled) {
    return !(state.residual <= DBL_MAX) ||
           fmin(state.residual, scaled) > kDivergentGrowth * fmax(state.first_error, 1.0);
  }
};

// What a kernel does with the residual that it has summed.
struct Verdict {
  StoppingRule rule;
  int64_t iterations = 0;  // Since the last verdict.
  double* log = nullptr;   // Takes each running system's residual.

  // For the true residual.
  HR_PORTABLE void Pass(SystemState* states, int64_t system, const ResidualSums& sums) const {
    states[system].iterations += iterations;
    rule.Judge(states[system], sums);
    if (log != nullptr) log[system] = states[system].residual;
  }

  // For one that came by recurrence.
  HR_PORTABLE void PassEstimate(SystemState* states, int64_t system, double squares,
                                double scaled_squares, bool broke_down) const {
    states[system].iterations += iterations;
    rule.JudgeEstimate(states[system], squares, scaled_squares, broke_down);
    log[system] = states[system].residual;
  }
};

}  // namespace headrace
