// The arguments of the operations. The protos in headrace/v1 give their meanings.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/array.h"
#include "headrace/v1/service.pb.h"

namespace headrace::client {

// A number without a dtype.
using Number = std::variant<int64_t, double, bool>;

struct Im2colOptions {
  std::vector<int64_t> kernel;
  std::vector<int64_t> stride;
  std::vector<std::array<int64_t, 2>> padding;  // Low and high.
  std::vector<int64_t> dilation;
  bool same_padding = false;
  v1::Window::Layout layout = v1::Window::LAYOUT_COLUMNS;
  bool channels_last = false;
  v1::Window::PadMode pad_mode = v1::Window::PAD_MODE_CONSTANT;
  Number pad_value;
};

using Arguments = std::vector<std::pair<std::string, std::variant<Array, Number>>>;

struct GatherOptions {
  v1::GatherTransformRequest::Mode mode = v1::GatherTransformRequest::MODE_RAISE;
  Number fill;
};

// One number for every cell, or an array.
using Field = std::variant<double, Array>;

struct Wall {
  v1::Wall::Kind kind = v1::Wall::KIND_DIRICHLET;
  Field value;
};

inline Wall Dirichlet(Field value = 0.0) { return {v1::Wall::KIND_DIRICHLET, std::move(value)}; }
inline Wall Neumann(Field value = 0.0) { return {v1::Wall::KIND_NEUMANN, std::move(value)}; }

struct Grid {
  std::vector<int64_t> shape;
  std::vector<double> spacing;
  std::vector<std::array<Wall, 2>> boundary;  // Low and high.
};

struct SolveOptions {
  Field x0;
  v1::SolveRequest::Method method = v1::SolveRequest::METHOD_AUTO;
  std::optional<double> rtol;
  double atol = 0;
  std::optional<int64_t> max_iterations;
  std::optional<int64_t> sweeps;
  double omega = 1;
  v1::SolveRequest::Sweep sweep = v1::SolveRequest::SWEEP_FORWARD;
  bool project = false;
  bool allow_unconverged = false;
};

}  // namespace headrace::client
