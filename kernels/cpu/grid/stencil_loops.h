// The kernels that a solve on a grid spends its time in.
#pragma once

#include "kernels/backend/registry.h"

namespace headrace::cpu {

void AddStencilLoops(Registry& registry);

}  // namespace headrace::cpu
