// CG preconditioned by symmetric Gauss-Seidel, M = (D + L) D^-1 (D + U).
//
// Done plainly, an iteration reads the matrix twice: once for M^-1 r and once for A p. Following
// Eisenstat, this carries y = (D + L)^-1 r and s = (D + U) p along by recurrence. Then the backward
// solve gives p itself, the forward solve gives A p = s + L p on its way, and one read is enough.
#pragma once

#include <array>

#include "kernels/solve/krylov.h"
#include "kernels/solve/sparse/rules.h"

namespace headrace {

struct CgVectors : KrylovVectors {
  double* y;
  double* s;
  double* p;
  double* q;  // A p
  double* w;  // (D + L)^-1 q

  // A row's share of r . M^-1 r, given its y.
  HR_PORTABLE double Energy(const Cell& cell, double own_y) const {
    return own_y * weights.diagonal[cell.x] * own_y;
  }
};

// Forgets the last direction.
struct CgRestart : CgVectors {
  using Total = Sums<1>;

  HR_PORTABLE Total operator()(Cell cell) const {
    s[cell.flat] = 0;
    return {{Energy(cell, y[cell.flat])}};
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    SystemState& state = systems.states[system];
    state.rho = state.first_rho = sums[0];
    state.beta = 0;
  }
};

// Going backward: s = D y + beta s, and p = (D + U)^-1 s.
struct CgDirection {
  using Terms = RowSums<double, 1>;
  static constexpr Part kPart = Part::kUpper;

  struct Own {
    double y;
    double last_s;  // Times beta.
  };

  const SystemState* states;
  const double* y;
  double* s;
  double* x;  // p

  HR_PORTABLE Own Fetch(auto at) const {
    return {at.ReadOnce(y), states[at.system].beta * at.ReadOnce(s)};
  }
  HR_PORTABLE double Settle(int64_t row, Pivot<double> pivot, Own own, Terms sums) const {
    const double next_s = pivot.value * own.y + own.last_s;
    s[row] = next_s;
    return (next_s - sums[0]) * pivot.inverse;
  }
};

// Going forward: q = s + L p, and w = (D + L)^-1 q.
struct CgProduct {
  using Terms = RowSums<double, 2>;
  static constexpr Part kPart = Part::kLower;

  const double* s;
  const double* companion;  // p
  double* q;
  double* x;  // w

  HR_PORTABLE double Fetch(auto at) const { return at.ReadOnce(s); }
  HR_PORTABLE Terms Term(double value, double w, double p) const {
    return {{value * w, value * p}};
  }
  HR_PORTABLE double Settle(int64_t row, Pivot<double> pivot, double own_s, Terms sums) const {
    const double own_q = own_s + sums[1];
    q[row] = own_q;
    return (own_q - sums[0]) * pivot.inverse;
  }
};

// alpha = rho / (p . q)
struct CgAlpha : KrylovVectors {
  using Total = Sums<1>;

  const double* p;
  const double* q;

  HR_PORTABLE Total operator()(Cell cell) const { return {{p[cell.flat] * q[cell.flat]}}; }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    systems.states[system].alpha = SafeQuotient(systems.states[system].rho, sums[0]);
  }
};

struct CgStep : CgVectors {
  using Total = MoveSums;

  Verdict verdict;

  HR_PORTABLE Total operator()(Cell cell) const {
    const int64_t i = cell.flat;
    const double alpha = systems.states[cell.system].alpha;
    const double next_y = y[i] - alpha * w[i];
    const Total sums =
        Move(cell, alpha * p[i], alpha * q[i], [&](double) { return Energy(cell, next_y); });
    y[i] = next_y;
    return sums;
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    SystemState& state = systems.states[system];
    state.beta = SafeQuotient(sums[2], state.rho);
    state.rho = sums[2];
    state.descending = (state.descending || state.iterations == 0) && state.alpha > 0;
    // Once y has shrunk by all its digits, it no longer follows r.
    const bool spent = fabs(state.rho) <= DBL_EPSILON * DBL_EPSILON * fabs(state.first_rho);
    Judge(verdict, system, sums, spent || state.alpha == 0);
  }
};

// See steps.h.
struct CgSteps {
  Equations equations;
  RowWeights weights;
  double* r = nullptr;
  double* y = nullptr;
  double* s = nullptr;
  double* p = nullptr;
  double* q = nullptr;
  double* w = nullptr;

  std::array<double**, 6> Vectors() { return {&r, &y, &s, &p, &q, &w}; }

  static Iteration::Pace Pace() { return {.passes = 2}; }

  HR_PORTABLE CgVectors For(Systems systems) const {
    return {{{equations.extent(), systems}, weights, equations.x, r}, y, s, p, q, w};
  }

  template <typename Team, typename A>
  HR_PORTABLE void Refresh(Team& team, const A& a) const {
    const Systems fresh = equations.systems.Only(Systems::Selection::kFresh);
    a.Run(team, fresh, Walk::kForward, SolveLower{r, y});
    team.Launch(CgRestart{For(fresh)});
  }

  template <typename Team, typename A>
  HR_PORTABLE void Step(Team& team, const A& a, const Verdict& verdict) const {
    const CgVectors all = For(equations.systems);
    a.Run(team, all.systems, Walk::kBackward, CgDirection{all.systems.states, y, s, p});
    a.Run(team, all.systems, Walk::kForward, CgProduct{s, p, q, w});
    team.Launch(CgAlpha{all, p, q});
    team.Launch(CgStep{all, verdict});
  }
};

}  // namespace headrace
