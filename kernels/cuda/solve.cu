#include "kernels/cuda/kernels.h"
#include "kernels/cuda/portable.cuh"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/solve/bicgstab.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace::cuda {

void AddSolve(Registry& registry) {
  AddPortable(registry, VectorKernels{});
  AddPortable(registry, BicgstabKernels{});
  AddSparse(registry);
}

absl::Status CheckKernelImage() {
  cudaFuncAttributes attributes = {};
  return ToStatus(cudaFuncGetAttributes(&attributes, MapCells<ScaleSystems>));
}

}  // namespace headrace::cuda
