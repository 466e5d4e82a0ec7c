// Matrices for the tests, and the problems that they make.
#pragma once

#include <numeric>
#include <random>

#include "kernels/solve/plan.h"
#include "kernels/solve/sparse/matrix.h"
#include "tests/reference/sparse.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {

using reference::PlainMatrix;

inline PlainMatrix Tridiagonal(int size, double diagonal) {
  PlainMatrix a(size);
  for (int row = 0; row < size; ++row) {
    a[row][row] = diagonal;
    if (row > 0) a[row][row - 1] = a[row - 1][row] = -1;
  }
  return a;
}

// Central differences for strong convection, on which a sweep is unstable.
inline PlainMatrix Convection(int size) {
  PlainMatrix a = Tridiagonal(size, 2);
  for (int row = 1; row < size; ++row) {
    a[row][row - 1] = -4;
    a[row - 1][row] = 2;
  }
  return a;
}

// 26 on the diagonal, and -1 for each neighbour in a cube.
inline PlainMatrix TwentySevenPoint(int side) {
  PlainMatrix a(static_cast<size_t>(side) * side * side);
  const auto inside = [&](int i) { return i >= 0 && i < side; };
  for (int row = 0; row < std::ssize(a); ++row) {
    for (int k = 0; k < 27; ++k) {
      const int x = row % side + k % 3 - 1;
      const int y = row / side % side + k / 3 % 3 - 1;
      const int z = row / side / side + k / 9 - 1;
      if (inside(x) && inside(y) && inside(z)) {
        a[row][(z * side + y) * side + x] = k == 13 ? 26 : -1;
      }
    }
  }
  return a;
}

struct RandomShape {
  int size;
  int links;              // From each row, to any other.
  std::vector<int> hubs;  // How many more links a few rows get.
  bool symmetric = true;
};

// Negative off the diagonal, and diagonally dominant.
inline PlainMatrix RandomMatrix(const RandomShape& shape) {
  std::mt19937 random(shape.size);
  const auto any_row = [&] { return static_cast<int>(random() % shape.size); };
  PlainMatrix a(shape.size);
  const auto link = [&](int row, int count) {
    for (; count > 0; --count) {
      const int column = any_row();
      a[row][column] = std::uniform_real_distribution(-1.0, -0.1)(random);
      if (shape.symmetric) a[column][row] = a[row][column];
    }
  };
  for (int row = 0; row < shape.size; ++row) link(row, shape.links);
  for (const int count : shape.hubs) link(any_row(), count);
  for (int row = 0; row < shape.size; ++row) {
    a[row][row] = 0;
    double sum = 0;
    for (const auto& [column, value] : a[row]) sum -= value;
    a[row][row] = sum + 0.5;
  }
  return a;
}

// A matrix's arrays, as a caller sends them.
struct Compressed {
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<double> values;

  static Compressed Of(const PlainMatrix& a) {
    Compressed csr;
    for (const auto& row : a) {
      for (const auto& [column, value] : row) {
        csr.columns.push_back(column);
        csr.values.push_back(value);
      }
      csr.offsets.push_back(static_cast<int32_t>(csr.columns.size()));
    }
    return csr;
  }

  int64_t bytes() const { return 4 * std::ssize(offsets) + 12 * std::ssize(values); }
};

// Makes problems that share one operator.
class MatrixProblems {
 public:
  explicit MatrixProblems(const PlainMatrix& a) : MatrixProblems(Compressed::Of(a)) {}
  explicit MatrixProblems(const Compressed& csr)
      : size_(std::ssize(csr.offsets) - 1),
        arrays_{HostTensor::Of(DType::kInt32, csr.offsets),
                HostTensor::Of(DType::kInt32, csr.columns),
                HostTensor::Of(DType::kFloat64, csr.values)},
        a_{Must(PlanMatrix(
               {size_, size_, FieldOf(arrays_, 0), FieldOf(arrays_, 1), FieldOf(arrays_, 2)})),
           std::make_shared<SetupCache>()} {}

  // `b` holds one system or several.
  template <typename T>
  Problem Solving(const std::vector<T>& b, const SolveOptions& options = {}, double x0 = 0) const {
    const std::vector<HostTensor> inputs = With(b);
    return {Must(PlanSolve(
                {.a = a_, .b = FieldOf(inputs, 3), .x0 = {.constant = x0}, .options = options})),
            inputs};
  }

  template <typename T>
  Problem Applying(const std::vector<T>& x) const {
    const std::vector<HostTensor> inputs = With(x);
    return {Must(PlanApply(a_, FieldOf(inputs, 3))), inputs};
  }

 private:
  static Field FieldOf(const std::vector<HostTensor>& inputs, int input) {
    return {.array = inputs[input].type, .input = input};
  }

  template <typename T>
  std::vector<HostTensor> With(const std::vector<T>& vectors) const {
    std::vector<HostTensor> inputs = arrays_;
    inputs.push_back(HostTensor::Of(sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64, vectors,
                                    {std::ssize(vectors) / size_, size_}));
    return inputs;
  }

  int64_t size_;
  std::vector<HostTensor> arrays_;
  OperatorRef a_;
};

}  // namespace headrace::testing
