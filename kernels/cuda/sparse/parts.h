// The GPU's kernels for matrices, in files that compile apart.
#pragma once

#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

inline constexpr int kWarpLanes = 32;
inline constexpr unsigned kWholeWarp = ~0U;

// Adds its own and all those below.
void AddSparse(Registry& registry);

void AddScansAndSort(Registry& registry);
void AddColouring(Registry& registry);
void AddMatrixTiles(Registry& registry);
void AddMatrixPasses(Registry& registry);
void AddSmallMatrixSolves(Registry& registry);

}  // namespace headrace::cuda
