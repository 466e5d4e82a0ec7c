// CG on the normal equations, A^T A x = A^T b.
//
// It squares the condition number, but its residual never rises, whatever the matrix, and it needs
// no preconditioner. That saves the systems on which a Gauss-Seidel sweep is itself unstable:
// strong convection, saddle points, a large negative shift.
#pragma once

#include <array>

#include "kernels/solve/sparse/cg.h"

namespace headrace {

// Products with A^T are divided by the weights' factor, so that the size of A cancels out.
struct NormalCgVectors : KrylovVectors {
  double* p;
  double* q;  // A^T r, and later A p.
};

struct NormalCgBeta : NormalCgVectors {
  using Total = Sums<1>;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double gradient = q[cell.flat] / weights.factor;
    return {{gradient * gradient}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    SystemState& state = systems.states[system];
    state.beta = SafeQuotient(sums[0], state.rho);
    state.rho = sums[0];
  }
};

struct NormalCgDirection : NormalCgVectors {
  HR_PORTABLE void operator()(Cell cell) const {
    const SystemState& state = systems.states[cell.system];
    const double steepest = q[cell.flat] / weights.factor / weights.factor;
    p[cell.flat] = state.fresh ? steepest : steepest + state.beta * p[cell.flat];
  }
};

struct NormalCgStep : NormalCgVectors {
  using Total = MoveSums;

  // The method has stalled once so many iterations leave this much of the residual.
  static constexpr int64_t kTrialIterations = 1000;
  static constexpr double kStalledShare = 0.99;

  // Where |A^T r| is this small beside |A| |r|, x is the least-squares solution.
  static constexpr double kLeastGradient = 1e-10;

  Verdict verdict;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double alpha = systems.states[cell.system].alpha;
    return Move(cell, alpha * p[cell.flat], alpha * q[cell.flat], [](double) { return 0.0; });
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    SystemState& state = systems.states[system];
    if (state.fresh) state.trial = {state.iterations, state.residual};
    if (state.iterations == state.trial.iterations + kTrialIterations) {
      state.stalled = state.residual > kStalledShare * state.trial.residual;
      state.trial = {state.iterations, state.residual};
    }
    state.stalled |= state.rho < kLeastGradient * kLeastGradient * sums[0];
    Judge(verdict, system, sums, state.stalled || state.alpha == 0);
  }
};

// See steps.h. A must also have ApplyTranspose.
struct NormalCgSteps {
  Equations equations;
  RowWeights weights;
  double* r = nullptr;
  double* p = nullptr;
  double* q = nullptr;

  std::array<double**, 3> Vectors() { return {&r, &p, &q}; }

  static Iteration::Pace Pace() { return {.passes = 3}; }

  template <typename A>
  void Refresh(Stream& /*stream*/, const A& /*a*/) const {}

  template <typename A>
  void Step(Stream& stream, const A& a, const Verdict& verdict) const {
    const Systems systems = equations.systems;
    const NormalCgVectors all = {{{equations.extent(), systems}, weights, equations.x, r}, p, q};
    a.ApplyTranspose(stream, systems, r, q);
    stream.Launch(NormalCgBeta{all});
    stream.Launch(NormalCgDirection{all});
    a.Apply(stream, systems, p, q);
    stream.Launch(CgAlpha{all, q, q});
    stream.Launch(NormalCgStep{all, verdict});
  }
};

using NormalCgKernels = KernelList<NormalCgBeta, NormalCgDirection, NormalCgStep>;

}  // namespace headrace
