// Running portable kernels one after another within a block, for systems too small to need more.
#pragma once

#include "kernels/cuda/portable.cuh"
#include "kernels/solve/steps.h"

namespace headrace::cuda {

// A block of kPortableThreads that does one system's share of each kernel. All its threads call
// Launch together, and see each other's writes afterwards.
struct BlockTeam {
  int64_t system;

  template <typename Kernel>
  __device__ void Launch(const Kernel& kernel) const {
    if (Skips(kernel, system)) return;
    if constexpr (Reduction<Kernel>) {
      typename Kernel::Total total = {};
      ForEachCell(kernel.extent, [&](const Cell& cell) { total = total + kernel(cell); });
      total = SumOverBlock(total);
      if (threadIdx.x == 0) kernel.Finish(system, total);
    } else {
      ForEachCell(kernel.extent, kernel);
    }
    __syncthreads();
  }

  template <typename Visit>
  __device__ void ForEachCell(const Extent& extent, const Visit& visit) const {
    const auto cells = static_cast<int>(extent.cells());
    const auto columns = static_cast<int>(extent.columns);
    const auto rows = static_cast<int>(extent.rows);
    for (int i = static_cast<int>(threadIdx.x); i < cells; i += kPortableThreads) {
      const int line = columns == cells ? 0 : i / columns;
      const int plane = line < rows ? 0 : line / rows;
      visit(Cell{system, plane, line - plane * rows, i - line * columns, i, system * cells + i});
    }
  }
};

template <typename Team, typename Kernel>
__global__ void __launch_bounds__(kPortableThreads)
    RunSlice(const __grid_constant__ Kernel kernel) {
  Team team = {blockIdx.x};
  kernel.Run(team, blockIdx.x);
}

// Offers SliceInOneLaunch<Steps, A>. A Team that extends BlockTeam can run further kernels.
template <typename Steps, typename A, typename Team = BlockTeam>
void AddSliceInOneLaunch(Registry& registry) {
  using Kernel = SliceInOneLaunch<Steps, A>;
  registry.AddKernel<Kernel>([](Stream& stream, const Kernel& kernel) {
    RunSlice<Team><<<kernel.slice.systems, kPortableThreads, 0, Handle(stream)>>>(kernel);
    return LaunchStatus();
  });
}

}  // namespace headrace::cuda
