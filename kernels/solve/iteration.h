// An iterative method at work on a batch of systems.
#pragma once

#include <cstdint>

#include "kernels/backend/stream.h"
#include "kernels/core/dtype.h"
#include "kernels/solve/stopping_rule.h"

namespace headrace {

// The systems that share a launch. Their vectors lie one after another, and kernels leave alone
// those that have finished or are not selected.
struct Systems {
  enum class Selection : uint8_t { kRunning, kPaused, kFresh };

  int64_t count;
  SystemState* states;
  Selection selection = Selection::kRunning;

  HR_PORTABLE Systems Only(Selection wanted) const { return {count, states, wanted}; }

  HR_PORTABLE bool Skips(int64_t system) const {
    const SystemState& state = states[system];
    return state.finished() || state.paused != (selection == Selection::kPaused) ||
           (selection == Selection::kFresh && !state.fresh);
  }
};

// The base of a portable kernel that covers `extent`, less the systems that are not selected.
struct SystemKernel {
  Extent extent;
  Systems systems;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
};

struct SweepVectors {
  DType dtype;
  const void* b;
  const void* from;  // The iterate; only read, unless it is `to`.
  void* to;
  void* spare;  // Scratch of the same size.
};

// A x = b for each system, in float64, with b scaled to near 1.
struct Equations {
  Systems systems;
  int64_t unknowns;
  const double* b;
  double* x;

  // All systems, as plain vectors.
  HR_PORTABLE Extent extent() const { return {.systems = systems.count, .columns = unknowns}; }
};

// The steps to enqueue before the host looks again. A step ends in a verdict.
struct Slice {
  StoppingRule rule;
  int64_t steps;
  int64_t stride;  // Iterations in a step,
  int64_t left;    // and until the rule's limit.
  double* log;     // A row of residuals for each step.
  int64_t systems;

  HR_PORTABLE Verdict VerdictOf(int64_t step) const {
    const int64_t rest = left - step * stride;
    return {rule, rest > 0 && rest < stride ? rest : stride, log + step * systems};
  }
};

// Its scalars and flags live in the systems' states, so where slices fall changes no bit. Its
// functions enqueue work and do not wait.
class Iteration {
 public:
  struct Pace {
    int64_t stride = 1;         // Iterations in a step.
    double passes = 1;          // The work of a step, in sweeps.
    int64_t patience = 50;      // See StoppingRule.
    bool stops_itself = false;  // Whether steps past the end cost nothing, as within one launch.
  };

  virtual ~Iteration() = default;

  virtual Pace pace() const = 0;

  // Passes `verdict` on the first iterate.
  virtual void Start(Stream& stream, const Verdict& verdict) = 0;

  // Leaves no system paused.
  virtual void Advance(Stream& stream, const Slice& slice) = 0;
};

}  // namespace headrace
