// BiCGStab, preconditioned on the right, so that its r is the residual of the system itself.
#pragma once

#include <array>

#include "kernels/solve/krylov.h"
#include "kernels/solve/scramble.h"

namespace headrace {

// Inner products are weighted, so that a few huge rows do not steer the method.
struct BicgstabVectors : KrylovVectors {
  double* p;
  double* y;  // M^-1 p, and later M^-1 r.
  double* v;  // A M^-1 p
  double* t;  // A M^-1 r

  // The shadow residual is noise, and new at each fresh start. The usual choice, the first
  // residual, breaks down on sparse right sides, and takes a vector.
  HR_PORTABLE double Shadow(const Cell& cell) const {
    const auto seed = static_cast<uint32_t>(systems.states[cell.system].verdicts);
    const uint32_t noise = Scramble(static_cast<uint32_t>(cell.x) + Scramble(seed));
    return weights[cell.x] * (noise * 0x1p-31 - 1);
  }
};

struct BicgstabDirection : BicgstabVectors {
  HR_PORTABLE void operator()(Cell cell) const {
    const SystemState& state = systems.states[cell.system];
    const int64_t i = cell.flat;
    p[i] = state.fresh ? r[i] : r[i] + state.beta * (p[i] - state.omega * v[i]);
  }
};

struct BicgstabAlpha : BicgstabVectors {
  using Total = Sums<2>;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double shadow = Shadow(cell);
    return {{shadow * r[cell.flat], shadow * v[cell.flat]}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    systems.states[system].rho = sums[0];
    systems.states[system].alpha = SafeQuotient(sums[0], sums[1]);
  }
};

struct BicgstabHalfStep : BicgstabVectors {
  HR_PORTABLE void operator()(Cell cell) const {
    const double alpha = systems.states[cell.system].alpha;
    x[cell.flat] += alpha * y[cell.flat];
    r[cell.flat] -= alpha * v[cell.flat];
  }
};

struct BicgstabOmega : BicgstabVectors {
  using Total = Sums<3>;

  // The omega that minimises |r| is tiny where t is nearly orthogonal to r, which ruins the next
  // rho. Sleijpen and van der Vorst's remedy takes the angle to have at least this cosine.
  static constexpr double kLeastCosine = 0.7;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double weight = weights[cell.x];
    const double weighted_t = weight * t[cell.flat];
    const double weighted_r = weight * r[cell.flat];
    return {{weighted_t * weighted_r, weighted_t * weighted_t, weighted_r * weighted_r}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    const double least = kLeastCosine * sqrt(sums[1]) * sqrt(sums[2]);
    systems.states[system].omega =
        SafeQuotient(copysign(fmax(fabs(sums[0]), least), sums[0]), sums[1]);
  }
};

struct BicgstabFullStep : BicgstabVectors {
  using Total = MoveSums;

  Verdict verdict;

  HR_PORTABLE Total operator()(Cell cell) const {
    const double omega = systems.states[cell.system].omega;
    return Move(cell, omega * y[cell.flat], omega * t[cell.flat],
                [&](double next_r) { return Shadow(cell) * next_r; });
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    SystemState& state = systems.states[system];
    state.beta = SafeQuotient(sums[2], state.rho) * SafeQuotient(state.alpha, state.omega);
    Judge(verdict, system, sums, state.beta == 0);
  }
};

struct BicgstabSteps {
  Equations equations;
  RowWeights weights;
  double* r = nullptr;
  double* p = nullptr;
  double* y = nullptr;
  double* v = nullptr;
  double* t = nullptr;

  std::array<double**, 5> Vectors() { return {&r, &p, &y, &v, &t}; }

  static Iteration::Pace Pace(double preconditioner_passes) {
    return {.passes = 2 * (preconditioner_passes + 2)};
  }

  template <typename Team, typename A>
  HR_PORTABLE void Refresh(Team& /*team*/, const A& /*a*/) const {}

  template <typename Team, typename A>
  HR_PORTABLE void Step(Team& team, const A& a, const Verdict& verdict) const {
    const Systems systems = equations.systems;
    const BicgstabVectors all = {
        {{equations.extent(), systems}, weights, equations.x, r}, p, y, v, t};
    team.Launch(BicgstabDirection{all});
    a.Precondition(team, systems, p, y);
    a.Apply(team, systems, y, v);
    team.Launch(BicgstabAlpha{all});
    team.Launch(BicgstabHalfStep{all});
    a.Precondition(team, systems, r, y);
    a.Apply(team, systems, y, t);
    team.Launch(BicgstabOmega{all});
    team.Launch(BicgstabFullStep{all, verdict});
  }
};

using BicgstabKernels =
    KernelList<BicgstabDirection, BicgstabAlpha, BicgstabHalfStep, BicgstabOmega, BicgstabFullStep>;

}  // namespace headrace
