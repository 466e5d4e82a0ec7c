// A grid as the solvers see it.
#pragma once

#include "kernels/solve/grid/assembly.h"

namespace headrace::grid {

// CG and BiCGStab need `multigrid`.
Builder NewGridBuilder(const Geometry& geometry, const Materials& materials, bool multigrid);

}  // namespace headrace::grid
