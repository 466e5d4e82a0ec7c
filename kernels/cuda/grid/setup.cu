#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/portable.cuh"
#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/coarsening_kernels.h"
#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::cuda {

void AddGridSetup(Registry& registry) {
  AddPortable(registry,
              KernelList<grid::AssemblyKernels, grid::CoarseningKernels, grid::NullSpaceKernels>{});
}

}  // namespace headrace::cuda
