// From a partition to stages: how each walks its shape, shares out its work and what it costs.
#pragma once

#include "kernels/gather/partition.h"

namespace headrace::gather {

// Adds the reductions' partials to the partition's workspace.
absl::StatusOr<Program> BuildStages(const Graph& graph, Partition& partition);

}  // namespace headrace::gather
