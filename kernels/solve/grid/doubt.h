// Errors that a small residual hides.
//
// Little flows into a region that a low conductivity seals off, so the residual hardly depends on
// the level of u there. The cycle's coarse levels do see that level. So on a grid of high contrast,
// an iterate is in doubt until the corrections that come from the cycle are small too.
#pragma once

#include <cmath>

#include "kernels/solve/iteration.h"

namespace headrace::grid {

// Until the first correction, nothing is known. One cell for each system.
struct DoubtFirstIterates {
  Extent extent;
  SystemState* states;

  HR_PORTABLE void operator()(Cell cell) const { states[cell.x].doubt = 1; }
};

// Runs `Step`, a kernel that returns each cell's correction, and sets each system's doubt.
template <typename Step>
struct Doubting : Step {
  struct Total {
    double correction;
    double x;

    HR_PORTABLE friend Total operator+(Total a, Total b) {
      return {a.correction > b.correction ? a.correction : b.correction, a.x > b.x ? a.x : b.x};
    }
  };

  // A correction measures the error that came before it, so it may be this many tolerances.
  static constexpr double kSlack = 100;

  const double* iterate;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double correction = Step::operator()(cell);
    return {fabs(correction), fabs(iterate[cell.flat])};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& largest) const {
    const double doubt = largest.correction / kSlack;
    // A tighter rtol than the default is asked of the residual alone.
    const bool settled = doubt <= StoppingRule::kDefaultRtol * largest.x;
    this->systems.states[system].doubt = settled ? 0 : fmin(doubt / largest.x, 1.0);
  }
};

template <typename Step>
void LaunchStep(Stream& stream, const Step& step, bool doubting, const double* x) {
  doubting ? stream.Launch(Doubting<Step>{step, x}) : stream.Launch(step);
}

}  // namespace headrace::grid
