#include "kernels/cpu/kernels.h"
#include "kernels/cpu/portable.h"
#include "kernels/cpu/sparse/parts.h"
#include "kernels/solve/bicgstab.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace::cpu {

void AddSolve(Registry& registry) {
  AddPortable(registry, VectorKernels{});
  AddPortable(registry, BicgstabKernels{});
  AddMatrixAnalysis(registry);
  AddMatrixPasses(registry);
}

}  // namespace headrace::cpu
