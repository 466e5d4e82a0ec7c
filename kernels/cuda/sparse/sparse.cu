#include "kernels/cuda/portable.cuh"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/solve/sparse/algebra.h"
#include "kernels/solve/sparse/split.h"
#include "kernels/solve/sparse/traits.h"

namespace headrace::cuda {

void AddSparse(Registry& registry) {
  AddPortable(registry, CanonicalKernels{});
  AddPortable(registry, TraitKernels{});
  AddPortable(registry, SplitKernels{});
  AddPortable(registry, MatrixVectorKernels{});
  AddScansAndSort(registry);
  AddColouring(registry);
  AddMatrixBundles(registry);
  AddMatrixPasses(registry);
  AddSmallMatrixSolves(registry);
}

}  // namespace headrace::cuda
