// Sparse matrices as callers describe them. See SparseMatrix in solve.proto for the meanings.
#pragma once

#include <memory>

#include "kernels/solve/operator.h"

namespace headrace {

// The three fields are arrays.
struct MatrixOptions {
  int64_t rows = 0;
  int64_t columns = 0;
  Field row_offsets;
  Field column_indices;
  Field values;
};

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanMatrix(const MatrixOptions& options);

}  // namespace headrace
