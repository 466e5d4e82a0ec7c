// The CPU's col2im.
#pragma once

#include "kernels/backend/registry.h"

namespace headrace::cpu {

void AddCol2im(Registry& registry);

}  // namespace headrace::cpu
