// Adding reductions to a graph.
#pragma once

#include "kernels/gather/graph.h"

namespace headrace::gather {

// Over `axes`, which may count from the end, or else over all.
absl::StatusOr<int> Reduce(Graph& graph, Reducer reducer, int values,
                           const std::optional<Shape>& axes, bool keepdims);

// Over the rows between each offset and the next.
absl::StatusOr<int> ReduceSegments(Graph& graph, Reducer reducer, int values, int offsets);

}  // namespace headrace::gather
