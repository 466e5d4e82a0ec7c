#include "kernels/cpu/kernels.h"
#include "kernels/cpu/portable.h"
#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/coarsening_kernels.h"
#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/krylov_kernels.h"
#include "kernels/solve/grid/null_space_kernels.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cpu {

void AddGrid(Registry& registry) {
  AddPortable(registry, KernelList<grid::AssemblyKernels, grid::CoarseningKernels,
                                   grid::CycleKernels, grid::EquationKernels, grid::KrylovKernels,
                                   grid::NullSpaceKernels, grid::SweepKernels>{});
}

}  // namespace headrace::cpu
