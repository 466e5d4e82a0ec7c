// Sparse products and Gauss-Seidel sweeps as the textbook has them.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

namespace headrace::reference {

// Each row's entries, by column.
using PlainMatrix = std::vector<std::map<int, double>>;

inline std::vector<double> Multiply(const PlainMatrix& a, const std::vector<double>& x) {
  std::vector<double> y(a.size());
  for (size_t row = 0; row < a.size(); ++row) {
    for (const auto& [column, value] : a[row]) y[row] += value * x[column];
  }
  return y;
}

// |b - A x| / |b|
inline double RelativeResidual(const PlainMatrix& a, const std::vector<double>& b,
                               const std::vector<double>& x) {
  const std::vector<double> product = Multiply(a, x);
  double r_norm = 0;
  double b_norm = 0;
  for (size_t row = 0; row < a.size(); ++row) {
    r_norm = std::hypot(r_norm, b[row] - product[row]);
    b_norm = std::hypot(b_norm, b[row]);
  }
  return r_norm / b_norm;
}

// Relaxes `rows`, one after another.
inline void RelaxRows(const PlainMatrix& a, const std::vector<double>& b, double omega,
                      const std::vector<int>& rows, std::vector<double>& x) {
  for (const int row : rows) {
    double residual = b[row];
    for (const auto& [column, value] : a[row]) residual -= value * x[column];
    x[row] += omega * residual / a[row].at(row);
  }
}

// Each row in turn takes the lowest colour that no earlier neighbour in A + A^T has.
inline std::vector<int> FirstFitColours(const PlainMatrix& a) {
  std::vector<std::set<int>> taken(a.size());
  std::vector<int> colours(a.size());
  for (int row = 0; row < std::ssize(a); ++row) {
    for (const auto& [column, value] : a[row]) {
      if (column < row) taken[row].insert(colours[column]);
    }
    while (taken[row].contains(colours[row])) ++colours[row];
    for (const auto& [column, value] : a[row]) {
      if (column > row) taken[column].insert(colours[row]);
    }
  }
  return colours;
}

}  // namespace headrace::reference
