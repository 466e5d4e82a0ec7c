#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/portable.cuh"
#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/krylov_kernels.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cuda {

void AddGrid(Registry& registry) {
  AddPortable(registry, KernelList<grid::CycleKernels, grid::EquationKernels, grid::KrylovKernels,
                                   grid::StepChoiceKernels, grid::SweepKernels>{});
  AddGridSetup(registry);
  AddStripSweeps(registry);
  AddColumnSweeps(registry);
  AddTileSweeps(registry);
  AddFusedLegs(registry);
  AddCycleTail(registry);
}

}  // namespace headrace::cuda
