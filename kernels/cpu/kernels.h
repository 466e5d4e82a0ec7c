// The CPU's kernels, one family to a file.
#pragma once

#include "kernels/backend/registry.h"

namespace headrace::cpu {

void AddIm2col(Registry& registry);
void AddGather(Registry& registry);
void AddSolve(Registry& registry);
void AddGrid(Registry& registry);

}  // namespace headrace::cpu
