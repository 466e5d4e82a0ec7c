// Printing an expression as CUDA source. Needs no GPU.
#pragma once

#include <string>

#include "kernels/gather/expression.h"

namespace headrace::cuda {

inline constexpr const char* kGatherKernelName = "Gather";
inline constexpr int kGatherThreads = 256;
inline constexpr int kGatherElementsPerThread = 4;

// A kernel that takes the table of rows, with blockIdx.y as the item. It is printed from enums and
// integers alone.
std::string GatherSource(const gather::Expression& expression);

}  // namespace headrace::cuda
