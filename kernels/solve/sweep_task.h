// A fixed number of Gauss-Seidel sweeps.
#pragma once

#include <memory>

#include "kernels/solve/system_batch.h"

namespace headrace {

// For SolvePlans that have `sweeps`. Works in b's dtype.
std::unique_ptr<Task> NewSweepTask();

}  // namespace headrace
