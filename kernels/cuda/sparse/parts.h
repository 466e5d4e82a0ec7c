// The GPU's kernels for matrices, in files that compile apart.
#pragma once

#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

// Adds its own and all those below.
void AddSparse(Registry& registry);

void AddScansAndSort(Registry& registry);
void AddColouring(Registry& registry);
void AddMatrixBundles(Registry& registry);
void AddMatrixPasses(Registry& registry);
void AddSmallMatrixSolves(Registry& registry);

}  // namespace headrace::cuda
