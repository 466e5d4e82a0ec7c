// Cutting a graph into stages, and deciding which values are held in memory between them.
#pragma once

#include "kernels/gather/graph.h"
#include "kernels/gather/program.h"

namespace headrace::gather {

struct Partition {
  // Nodes of one shape, and where each goes. A node that is there for its check goes nowhere.
  struct Part {
    std::vector<int> nodes;
    std::vector<Place> destinations;
    bool makes_home = false;  // Of its one node, which other parts load.
  };

  std::vector<Part> parts;                  // In the order in which they run.
  std::vector<std::optional<Place>> homes;  // For each node that later parts load.
  std::vector<int> checks;                  // The nodes that have a check, first to last.
  int64_t workspace_bytes = 0;

  Place Reserve(int64_t bytes);
  int CheckNumber(int node) const;
};

// A value is fused into whatever reads it, unless it is a reduction or would be computed at too
// many places. Every check gets to see all its elements, even if no result depends on them.
Partition Cut(const Graph& graph);

}  // namespace headrace::gather
