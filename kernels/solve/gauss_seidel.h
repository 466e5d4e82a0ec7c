// Sweeping until the stopping rule says so.
#pragma once

#include <array>

#include "kernels/solve/steps.h"

namespace headrace {

struct GaussSeidelSteps {
  Equations equations;
  Relaxation relaxation;
  double* r = nullptr;
  double* spare = nullptr;

  std::array<double**, 1> Vectors() { return {&spare}; }

  // On a large system a verdict costs as much as several sweeps, so it comes after every few.
  Iteration::Pace Pace() const {
    const int64_t stride = equations.unknowns <= 1 << 16 ? 1 : 8;
    return {.stride = stride, .passes = static_cast<double>(stride + 1)};
  }

  template <typename Team, typename A>
  HR_PORTABLE void Refresh(Team& /*team*/, const A& /*a*/) const {}

  template <typename Team, typename A>
  HR_PORTABLE void Step(Team& team, const A& a, const Verdict& verdict) const {
    const auto& [systems, unknowns, b, x] = equations;
    a.Sweep(team, systems, relaxation, verdict.iterations, b, x, spare);
    a.JudgeResidual(team, systems, b, x, nullptr, verdict);
  }
};

}  // namespace headrace
