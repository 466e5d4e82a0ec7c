// A grid as the solvers see it.
#pragma once

#include "kernels/solve/grid/assembly.h"

namespace headrace::grid {

// CG and BiCGStab need `multigrid`.
absl::StatusOr<std::shared_ptr<const Operator>> BuildOperator(Stream& stream,
                                                              const Geometry& geometry,
                                                              const Materials& materials,
                                                              std::span<const Buffer> inputs,
                                                              bool multigrid);

}  // namespace headrace::grid
