// Adding element-wise operations to a graph, typed as NumPy 2 types them.
#pragma once

#include "kernels/gather/graph.h"

namespace headrace::gather {

// The result is an array even if the operands are all plain numbers.
absl::StatusOr<int> Apply(Graph& graph, Operation operation, Operands operands);

absl::StatusOr<int> Clip(Graph& graph, const Operand& value, std::optional<Operand> low,
                         std::optional<Operand> high);

// A function named after a dtype.
absl::StatusOr<int> CastTo(Graph& graph, const Operand& value, DType dtype);

}  // namespace headrace::gather
