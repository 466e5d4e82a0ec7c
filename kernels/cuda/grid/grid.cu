#include "kernels/cuda/kernels.h"
#include "kernels/cuda/portable.cuh"
#include "kernels/solve/grid/constant_stencil.h"

namespace headrace::cuda {

void AddGrid(Registry& registry) { AddPortable(registry, ConstantStencilKernels{}); }

}  // namespace headrace::cuda
