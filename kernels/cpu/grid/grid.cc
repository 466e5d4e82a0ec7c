#include "kernels/cpu/kernels.h"
#include "kernels/cpu/portable.h"
#include "kernels/solve/grid/constant_stencil.h"

namespace headrace::cpu {

void AddGrid(Registry& registry) { AddPortable(registry, ConstantStencilKernels{}); }

}  // namespace headrace::cpu
