// From operations on whole arrays to the code for one position.
#pragma once

#include "kernels/gather/partition.h"

namespace headrace::gather {

// How a stage walks its shape.
struct Traversal {
  DType index_dtype;
  int width = 1;            // Divides the last axis. A power of two,
  bool whole_rows = false;  // or else all of that axis, which is then not reduced.
};

// The stage's code and words, with broadcasting and the index mode spelt out. No load that comes of
// it can leave its array. It is cut short soon after kMaxInstructions.
Stage Lower(const Graph& graph, const Partition& partition, const Partition::Part& part,
            const Traversal& traversal);

}  // namespace headrace::gather
