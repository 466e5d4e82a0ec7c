// Multiplying by the operator.
#pragma once

#include <memory>

#include "kernels/solve/system_batch.h"

namespace headrace {

// For the plans of PlanApply. Works in x's dtype, in one slice.
std::unique_ptr<Task> NewApplyTask();

}  // namespace headrace
