// What the methods do with a matrix, on a stream or within one block. See steps.h.
#pragma once

#include "kernels/solve/sparse/cg.h"
#include "kernels/solve/sparse/normal_cg.h"
#include "kernels/solve/sparse/rules.h"

namespace headrace {

struct MatrixAlgebra {
  SplitMatrix matrix;

  // Scaled norms divide by the diagonal over this, so that their squares neither overflow nor
  // vanish.
  double typical_diagonal;

  HR_PORTABLE RowWeights weights() const { return {matrix.diagonal, typical_diagonal}; }

  template <typename Team, typename Rule>
  HR_PORTABLE void Run(Team& team, Systems systems, Walk walk, const Rule& rule) const {
    team.Launch(Pass<Rule>{matrix, systems, walk, rule});
  }

  template <typename Team, typename T>
  HR_PORTABLE void Apply(Team& team, Systems systems, const T* x, T* y) const {
    Run(team, systems, Walk::kAny, Multiply<T>{x, y});
  }

  template <typename Team, typename T>
  HR_PORTABLE void Sweep(Team& team, Systems systems, const Relaxation& relaxation, int64_t count,
                         const T* b, T* x, T* /*spare*/) const {
    const Relax<T> rule = {static_cast<T>(relaxation.omega), b, x};
    for (int64_t sweep = 0; sweep < count; ++sweep) {
      if (relaxation.direction != Direction::kBackward) Run(team, systems, Walk::kForward, rule);
      if (relaxation.direction != Direction::kForward) Run(team, systems, Walk::kBackward, rule);
    }
  }

  // A symmetric sweep from zero, which needs each half of the matrix only once.
  template <typename Team>
  HR_PORTABLE void Precondition(Team& team, Systems systems, const double* r, double* z) const {
    Run(team, systems, Walk::kForward, SolveLower{r, z});
    Run(team, systems, Walk::kBackward, SolveUpper{z});
  }

  // Sweeps, which keep no r, are judged too often to pay for more digits.
  template <typename Team>
  HR_PORTABLE void JudgeResidual(Team& team, Systems systems, const double* b, const double* x,
                                 double* r, const Verdict& verdict) const {
    const JudgeRows rule = {typical_diagonal, b, x, verdict};
    if (r == nullptr) {
      team.Launch(SummingPass<JudgeRows>{{matrix, systems, Walk::kAny, rule}});
    } else {
      team.Launch(SummingPass<JudgeRowsExactly>{{matrix, systems, Walk::kAny, {rule, r}}});
    }
  }
};

struct MeasureMatrixRightSide : SystemKernel {
  using Total = ResidualSums;

  RowWeights weights;
  const double* b;

  HR_PORTABLE Total operator()(Cell cell) const {
    return RowResidual(b[cell.flat], weights[cell.x], 0);
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    systems.states[system].b_norm = sqrt(sums[0]);
    systems.states[system].scaled_b_norm = sqrt(sums[1]);
  }
};

using MatrixVectorKernels =
    KernelList<MeasureMatrixRightSide, CgRestart, CgAlpha, CgStep, NormalCgKernels>;

// Those without a Total.
using PassRules = KernelList<Multiply<float>, Multiply<double>, Relax<float>, Relax<double>,
                             SolveLower, SolveUpper, CgDirection, CgProduct>;

}  // namespace headrace
