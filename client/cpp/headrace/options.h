// The arguments of the operations. The protos in headrace/v1 give their meanings.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/array.h"
#include "headrace/stored.h"
#include "headrace/v1/service.pb.h"

namespace headrace::client {

// An array that a step of a Batch will make, for later steps of the same one.
struct Pending {
  int step = 0;
  int output = 0;
  std::optional<std::vector<int64_t>> shape;

  // Another result of the same expression.
  Pending Output(int index) const { return {step, index}; }

  // A view of the same elements. One entry may be -1.
  Pending Reshape(std::vector<int64_t> sizes) const { return {step, output, std::move(sizes)}; }
};

// An array, wherever it is; or else one of `Others`.
template <typename... Others>
using TensorOr = std::variant<Others..., Array, StoredTensor, Pending>;
using Tensor = TensorOr<>;

// A number without a dtype.
using Number = std::variant<int64_t, uint64_t, double, bool>;

// Per-axis lists hold one entry for all axes, or one for each.
struct Im2colOptions {
  std::vector<int64_t> kernel;
  std::vector<int64_t> stride;
  std::vector<std::array<int64_t, 2>> padding;  // Low and high.
  std::vector<int64_t> dilation;
  bool same_padding = false;
  v1::Window::Layout layout = v1::Window::LAYOUT_COLUMNS;
  bool channels_last = false;
  v1::Window::PadMode pad_mode = v1::Window::PAD_MODE_CONSTANT;
  Number pad_value;  // Col2im has no use for it.
};

using Arguments = std::vector<std::pair<std::string, TensorOr<Number>>>;

struct GatherOptions {
  v1::GatherTransformRequest::Mode mode = v1::GatherTransformRequest::MODE_RAISE;
  Number fill;
};

// One number for every cell, or an array.
using Field = TensorOr<double>;

struct Wall {
  v1::Wall::Kind kind = v1::Wall::KIND_DIRICHLET;
  Field value;
  double a = 0;
  double b = 0;
};

inline Wall Dirichlet(Field value = 0.0) { return {v1::Wall::KIND_DIRICHLET, std::move(value)}; }
inline Wall Neumann(Field value = 0.0) { return {v1::Wall::KIND_NEUMANN, std::move(value)}; }
inline Wall Periodic() { return {v1::Wall::KIND_PERIODIC}; }

// Robin(1, 0, value) is a Dirichlet wall at the cells' faces.
inline Wall Robin(double a, double b, Field value = 0.0) {
  return {v1::Wall::KIND_ROBIN, std::move(value), a, b};
}

struct Grid {
  std::vector<int64_t> shape;
  std::vector<double> spacing;
  std::vector<std::array<Wall, 2>> boundary;  // Low and high.
  Field conductivity = 1.0;
  Field shift = 0.0;
  std::optional<Tensor> fixed;
};

// Square, in compressed sparse rows.
struct SparseMatrix {
  int64_t rows = 0;
  Tensor row_offsets;
  Tensor column_indices;
  Tensor values;
};

using Operator = std::variant<Grid, SparseMatrix, StoredOperator>;

struct SolveOptions {
  Field x0;
  v1::SolveRequest::Method method = v1::SolveRequest::METHOD_AUTO;
  std::optional<double> rtol;
  double atol = 0;
  std::optional<int64_t> max_iterations;
  std::optional<int64_t> sweeps;
  double omega = 1;
  v1::SolveRequest::Sweep sweep = v1::SolveRequest::SWEEP_FORWARD;
  v1::SolveRequest::Ordering ordering = v1::SolveRequest::ORDERING_MULTICOLOR;

  // Low and high for each axis. An empty side keeps the grid's own value.
  std::vector<std::array<std::optional<Field>, 2>> boundary_values;
  bool project = false;
  bool allow_unconverged = false;
};

}  // namespace headrace::client
