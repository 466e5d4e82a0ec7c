// Adding NumPy's indexing to a graph: slices, new axes and integer arrays.
#pragma once

#include <span>

#include "kernels/gather/graph.h"

namespace headrace::gather {

struct NewAxis {};
struct Ellipsis {};
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  std::optional<int64_t> step;
};

using Index = std::variant<Operand, Slice, NewAxis, Ellipsis>;

// `source[indices]`. Messages call the source `name`.
absl::StatusOr<int> Subscript(Graph& graph, int source, const std::string& name,
                              std::span<const Index> indices);

// OUT_OF_RANGE for the index that `what` describes.
absl::Status IndexOutOfRange(absl::string_view what, const Check& check);

}  // namespace headrace::gather
