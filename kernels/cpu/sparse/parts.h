// The CPU's kernels for matrices.
#pragma once

#include "kernels/backend/registry.h"

namespace headrace::cpu {

void AddMatrixAnalysis(Registry& registry);
void AddMatrixPasses(Registry& registry);

}  // namespace headrace::cpu
