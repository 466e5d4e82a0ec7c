// Iterating until the stopping rule says so.
#pragma once

#include <memory>

#include "kernels/solve/system_batch.h"

namespace headrace {

// For SolvePlans without `sweeps`. Iterates in float64. Each item is done as soon as its own
// systems are.
std::unique_ptr<Task> NewToleranceTask();

}  // namespace headrace
