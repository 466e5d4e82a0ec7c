// The passes that products, sweeps and residuals are made of. See pass.h.
#pragma once

#include "kernels/solve/sparse/pass.h"

namespace headrace {

// y = A x.
template <typename T>
struct Multiply {
  using Terms = RowSums<T, 1>;
  static constexpr Part kPart = Part::kBoth;

  const T* x;
  T* y;

  HR_PORTABLE T Fetch(Place at) const { return x[at.flat]; }
  HR_PORTABLE void Settle(int64_t row, Pivot<T> pivot, T own, Terms sums) const {
    y[row] = pivot.value * own + sums[0];
  }
};

// A row's own elements of b and x.
template <typename T>
struct RowValues {
  T b;
  T x;
};

// A Gauss-Seidel sweep, over-relaxed by omega.
template <typename T>
struct Relax {
  using Terms = RowSums<T, 1>;
  using Own = RowValues<T>;
  static constexpr Part kPart = Part::kBoth;

  T omega;
  const T* b;
  T* x;

  HR_PORTABLE Own Fetch(auto at) const { return {at.ReadOnce(b), omega == 1 ? 0 : x[at.flat]}; }
  HR_PORTABLE T Settle(int64_t /*row*/, Pivot<T> pivot, Own own, Terms sums) const {
    const T balanced = (own.b - sums[0]) * pivot.inverse;
    return omega == 1 ? balanced : own.x + omega * (balanced - own.x);
  }
};

// Going forward, x = (D + L)^-1 r.
struct SolveLower {
  using Terms = RowSums<double, 1>;
  static constexpr Part kPart = Part::kLower;

  const double* r;
  double* x;

  HR_PORTABLE double Fetch(auto at) const { return at.ReadOnce(r); }
  HR_PORTABLE double Settle(int64_t /*row*/, Pivot<double> pivot, double own, Terms sums) const {
    return (own - sums[0]) * pivot.inverse;
  }
};

// Going backward, replaces x by (D + U)^-1 D x.
struct SolveUpper {
  using Terms = RowSums<double, 1>;
  static constexpr Part kPart = Part::kUpper;

  double* x;

  HR_PORTABLE double Fetch(Place at) const { return x[at.flat]; }
  HR_PORTABLE double Settle(int64_t /*row*/, Pivot<double> pivot, double own, Terms sums) const {
    return own - sums[0] * pivot.inverse;
  }
};

// Passes a verdict on b - A x.
struct JudgeRows {
  using Terms = RowSums<double, 2>;
  using Own = RowValues<double>;
  using Total = ResidualSums;
  static constexpr Part kPart = Part::kBoth;

  double typical_diagonal;
  const double* b;
  const double* x;
  Verdict verdict;

  HR_PORTABLE Own Fetch(Place at) const { return {b[at.flat], x[at.flat]}; }
  HR_PORTABLE Terms Term(double value, double at_column, double /*companion*/) const {
    return {{value * at_column, fabs(value * at_column)}};
  }
  HR_PORTABLE Total Settle(int64_t /*row*/, Pivot<double> pivot, Own own, Terms sums) const {
    sums += Term(pivot.value, own.x, 0);
    return RowResidual(own.b - sums[0], typical_diagonal * pivot.inverse, sums[1]);
  }
  HR_PORTABLE void Finish(SystemState* states, int64_t system, const Total& total) const {
    verdict.Pass(states, system, total);
  }
};

// A sum, what rounding has taken from it, and the sum of its terms' magnitudes.
struct CompensatedSum : RowSums<double, 3> {
  HR_PORTABLE void operator+=(const CompensatedSum& other) {
    const double sum = value[0] + other[0];
    const double from_other = sum - value[0];
    const double lost = (value[0] - (sum - from_other)) + (other[0] - from_other);
    *this = {{{sum, value[1] + other[1] + lost, value[2] + other[2]}}};
  }
};

// The same with twice the digits, and writes b - A x to r. On a singular matrix a Krylov method can
// grow x until b is lost in the rounding of A x, and a plain residual then come out as 0 by luck.
struct JudgeRowsExactly : JudgeRows {
  using Terms = CompensatedSum;

  double* r;

  HR_PORTABLE Terms Term(double value, double at_column, double /*companion*/) const {
    const double product = value * at_column;
    return {{{product, fma(value, at_column, -product), fabs(product)}}};
  }
  HR_PORTABLE Total Settle(int64_t row, Pivot<double> pivot, Own own, Terms sums) const {
    sums += Term(pivot.value, own.x, 0);
    const double residual = (own.b - sums[0]) - sums[1];
    r[row] = residual;
    return RowResidual(residual, typical_diagonal * pivot.inverse, sums[2]);
  }
};

}  // namespace headrace
