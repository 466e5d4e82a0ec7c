// The small levels of a V-cycle in one launch, with a block for each system.
//
// A level in 3D is 35 kernels, each of which takes less time to run than to launch. Here they are
// the same portable kernels, with a barrier between one and the next.
#include <algorithm>

#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/grid/tiles.h"
#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cuda {
namespace {

constexpr int kMostThreads = 512;

// Unlike a BlockTeam it has no reductions, and so can have any number of threads.
struct Block {
  template <typename Kernel>
  __device__ void Launch(const Kernel& kernel) const {
    const Extent& extent = kernel.extent;
    const int size[] = {static_cast<int>(extent.planes), static_cast<int>(extent.rows),
                        static_cast<int>(extent.columns)};
    const int cells = size[0] * size[1] * size[2];
    const int64_t system = blockIdx.x;
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < cells; i += static_cast<int>(blockDim.x)) {
      const grid::Point p = grid::PointAt(size, i);
      kernel(Cell{system, p[0], p[1], p[2], i, system * cells + i});
    }
    __syncthreads();
  }
};

struct Clear {
  Extent extent;
  float* x;

  __device__ void operator()(Cell cell) const { x[cell.flat] = 0; }
};

template <int kRank>
__global__ void __launch_bounds__(kMostThreads)
    RunTail(const __grid_constant__ grid::CycleTail<kRank> tail) {
  using Stencil = grid::BoxStencil<kRank>;
  if (tail.systems.Skips(blockIdx.x)) return;
  const Block block;
  for (int step = -tail.last; step <= tail.last; ++step) {
    const int level = tail.last - abs(step);
    const Stencil& stencil = tail.stencils[level];
    const grid::LevelVectors& own = tail.vectors[level];
    const grid::Leg<Stencil> leg = {tail.systems, stencil, tail.down[level], own.b, own.x};
    if (step > 0) {
      leg.Correct(block, tail.vectors[level + 1].x);
    } else {
      block.Launch(Clear{stencil.lattice.Cells(), own.x});
    }
    const bool last = step == 0;
    const float omega = last ? 1 : grid::kSmoothingOmega<Stencil>;
    grid::RelaxColour<Stencil>{{{{}, tail.systems}, stencil}, omega, 1, own.b, own.x}.Sweep(
        block, step > 0 ? Direction::kBackward : Direction::kForward,
        last ? 1 : grid::kSmoothingSweeps);
    if (step < 0) leg.RestrictResidual(block, own.spare, tail.vectors[level + 1].b);
  }
}

template <int kRank>
absl::Status Launch(Stream& stream, const grid::CycleTail<kRank>& tail) {
  RETURN_IF_ERROR(CheckBlocks(tail.systems.count));
  const int in_a_colour = tail.stencils[0].lattice.cells() >> kRank;
  const int threads = std::clamp<int>(RoundUp(in_a_colour, 32), 32, kMostThreads);
  RunTail<<<tail.systems.count, threads, 0, Handle(stream)>>>(tail);
  return LaunchStatus();
}

}  // namespace

void AddCycleTail(Registry& registry) {
  registry.AddKernel<grid::CycleTail<2>>(Launch<2>);
  registry.AddKernel<grid::CycleTail<3>>(Launch<3>);
}

}  // namespace headrace::cuda
