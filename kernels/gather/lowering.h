// From operations on whole arrays to the code for one element of the result.
#pragma once

#include <string>
#include <vector>

#include "kernels/gather/expression.h"
#include "kernels/gather/graph.h"

namespace headrace::gather {

// An index that is checked, for the message if it fails.
struct IndexSite {
  std::string array;
  int axis;
  int64_t size;
  TensorType index;
};

struct Lowered {
  Expression expression;
  std::vector<uint64_t> row;  // With the addresses still to be filled in.
  std::vector<IndexSite> sites;
};

// Spells out broadcasting and the index mode. No load that comes of it can leave its array.
absl::StatusOr<Lowered> Lower(const std::vector<Node>& graph, int inputs, IndexMode mode);

}  // namespace headrace::gather
