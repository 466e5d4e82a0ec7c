// Plans for gather-transform.
#pragma once

#include <memory>

#include "kernels/backend/plan.h"
#include "kernels/gather/request.h"

namespace headrace {

// The inputs are the request's tensors, in order. Calls whose expressions differ only in names,
// sizes and numbers share a compiled kernel and a launch, up to the request's thresholds.
absl::StatusOr<std::unique_ptr<Plan>> PlanGather(const gather::Request& request);

}  // namespace headrace
