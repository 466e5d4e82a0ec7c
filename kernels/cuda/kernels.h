// The GPU's kernels, one family to a file.
#pragma once

#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

void AddIm2col(Registry& registry);
void AddGather(Device& device, const Gpu& gpu);
void AddSolve(Registry& registry);
void AddGrid(Registry& registry);

// Fails if this build holds no code that the current GPU can run.
absl::Status CheckKernelImage();

}  // namespace headrace::cuda
