// An analysed matrix, as the solvers see it.
#pragma once

#include "kernels/solve/sparse/split.h"
#include "kernels/solve/sparse/traits.h"

namespace headrace {

std::shared_ptr<const Operator> NewMatrixOperator(MatrixOptions options, const MatrixTraits& traits,
                                                  Split split);

}  // namespace headrace
