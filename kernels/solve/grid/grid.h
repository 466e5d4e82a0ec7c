// Grids as callers describe them. See Grid in solve.proto for the meanings.
#pragma once

#include <array>
#include <memory>

#include "kernels/core/per_axis.h"
#include "kernels/solve/operator.h"

namespace headrace {

// Numbered as on the wire.
enum class WallKind : uint8_t { kDirichlet = 1, kNeumann, kRobin, kPeriodic };

struct Wall {
  WallKind kind = WallKind::kDirichlet;
  Field value;
  double a = 0;
  double b = 0;
};

struct GridOptions {
  Shape shape;
  PerAxis<double> spacing;
  PerAxis<std::array<Wall, 2>> boundary;
  Field conductivity = {.constant = 1};
  Field shift;
  std::optional<Field> fixed;
};

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanGrid(const GridOptions& options);

}  // namespace headrace
