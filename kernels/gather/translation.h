// From a request's text to its graph: what names, calls and statements mean.
#pragma once

#include "kernels/gather/graph.h"

namespace headrace::gather {

// An error in the text comes with its line and column.
absl::StatusOr<Graph> Translate(const Request& request);

}  // namespace headrace::gather
