// From the arrays that a caller sent to an Operator, in slices.
#pragma once

#include "kernels/solve/sparse/matrix.h"

namespace headrace {

Builder NewAnalysis(MatrixOptions options, const Use& use);

}  // namespace headrace
