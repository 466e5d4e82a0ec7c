// The GPU's loops around portable kernels.
#pragma once

#include <algorithm>
#include <bit>
#include <cub/block/block_reduce.cuh>

#include "kernels/backend/portable.h"
#include "kernels/core/divisor.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

inline constexpr int kPortableThreads = 256;

// Gives each block a rectangle of one system's lines and columns, as wide as the lines allow, and
// each thread a few cells of it.
template <int kCellsPerThread>
class Tiling {
 public:
  explicit Tiling(const Extent& extent) : extent_(extent), rows_(extent.rows) {
    const auto width = std::bit_ceil<uint64_t>(std::min<int64_t>(extent.columns, kPortableThreads));
    width_shift_ = std::countr_zero(width);
    const bool along_line = extent.lines() < 2 * kCellsPerThread && width == kPortableThreads;
    step_x_ = along_line ? kPortableThreads : 0;
    step_line_ = along_line ? 0 : kPortableThreads >> width_shift_;
    tile_columns_ = static_cast<int>(width) * (along_line ? kCellsPerThread : 1);
    tile_lines_ = along_line ? 1 : step_line_ * kCellsPerThread;
    across_ = Divisor(CeilDiv(extent.columns, tile_columns_));
    per_system_ = across_.value() * CeilDiv(extent.lines(), tile_lines_);
    lines_ = static_cast<int>(extent.lines());
    cells_ = extent.cells();
  }

  __host__ __device__ int64_t per_system() const { return per_system_; }

  template <typename Visit>
  __device__ void ForEachCell(int system, int tile, const Visit& visit) const {
    const int64_t first_x =
        int64_t{across_.Peel(tile)} * tile_columns_ + (threadIdx.x & ((1 << width_shift_) - 1));
    const int first_line = tile * tile_lines_ + static_cast<int>(threadIdx.x >> width_shift_);
#pragma unroll
    for (int i = 0; i < kCellsPerThread; ++i) {
      const int64_t x = first_x + i * step_x_;
      int line = first_line + i * step_line_;
      if (x >= extent_.columns || line >= lines_) break;
      const int64_t index = line * extent_.columns + x;
      const int y = rows_.Peel(line);
      visit(Cell{system, line, y, x, index, system * cells_ + index});
    }
  }

 private:
  Extent extent_;
  Divisor rows_;
  Divisor across_;
  int width_shift_;
  int step_x_;
  int step_line_;
  int tile_columns_;
  int tile_lines_;
  int lines_;
  int64_t cells_;
  int64_t per_system_;
};

template <typename Kernel>
using TilingFor = Tiling<Heavy<Kernel> ? 1 : 4>;

template <typename Kernel>
__global__ void __launch_bounds__(kPortableThreads)
    MapCells(const __grid_constant__ Kernel kernel, const TilingFor<Kernel> tiling,
             const Divisor per_system) {
  int system = static_cast<int>(blockIdx.x);
  const int tile = per_system.Peel(system);
  if (Skips(kernel, system)) return;
  tiling.ForEachCell(system, tile, kernel);
}

// The sum of `mine` over the block, in thread 0.
template <typename Total>
__device__ Total SumOverBlock(const Total& mine) {
  using Reduce = cub::BlockReduce<Total, kPortableThreads>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Reduce(mine, [](const Total& a, const Total& b) { return a + b; });
}

// Each of a system's `blocks` sums every so-manyth tile. A system with one block is finished here.
template <typename Kernel>
__global__ void __launch_bounds__(kPortableThreads)
    SumCells(const __grid_constant__ Kernel kernel, const TilingFor<Kernel> tiling,
             const Divisor blocks, typename Kernel::Total* partials) {
  int system = static_cast<int>(blockIdx.x);
  const int block = blocks.Peel(system);
  if (Skips(kernel, system)) return;
  typename Kernel::Total total = {};
  for (int tile = block; tile < tiling.per_system(); tile += blocks.value()) {
    tiling.ForEachCell(system, tile, [&](const Cell& cell) { total = total + kernel(cell); });
  }
  total = SumOverBlock(total);
  if (threadIdx.x != 0) return;
  if (blocks.value() == 1) {
    kernel.Finish(system, total);
  } else {
    partials[blockIdx.x] = total;
  }
}

template <typename Kernel>
__global__ void __launch_bounds__(kPortableThreads)
    SumPartials(const __grid_constant__ Kernel kernel, const int blocks,
                const typename Kernel::Total* partials) {
  const int64_t system = blockIdx.x;
  if (Skips(kernel, system)) return;
  typename Kernel::Total total = {};
  for (int i = static_cast<int>(threadIdx.x); i < blocks; i += kPortableThreads) {
    total = total + partials[system * blocks + i];
  }
  total = SumOverBlock(total);
  if (threadIdx.x == 0) kernel.Finish(system, total);
}

template <typename Kernel>
absl::Status LaunchPortable(Stream& stream, const Kernel& kernel) {
  const Extent& extent = kernel.extent;
  if (extent.systems * extent.cells() == 0) return absl::OkStatus();
  const TilingFor<Kernel> tiling(extent);
  if (std::max(extent.lines(), extent.systems * tiling.per_system()) > INT32_MAX - 1024) {
    return OverLimit("too many rows or systems for one launch");
  }
  if constexpr (Reduction<Kernel>) {
    // Independent of the GPU and of the batch, so that the order of the sum is too.
    constexpr int64_t kMostBlocks = 8192;
    constexpr int64_t kLeastTilesPerBlock = 4;
    using Total = typename Kernel::Total;
    const int64_t blocks = std::min(CeilDiv(tiling.per_system(), kLeastTilesPerBlock), kMostBlocks);
    Buffer partials;
    if (blocks > 1) {
      ASSIGN_OR_RETURN(partials, stream.Scratch(extent.systems * blocks * sizeof(Total)));
    }
    SumCells<<<extent.systems * blocks, kPortableThreads, 0, Handle(stream)>>>(
        kernel, tiling, Divisor(blocks), partials.as<Total>());
    if (blocks > 1) {
      SumPartials<<<extent.systems, kPortableThreads, 0, Handle(stream)>>>(
          kernel, static_cast<int>(blocks), partials.as<Total>());
    }
  } else {
    MapCells<<<extent.systems * tiling.per_system(), kPortableThreads, 0, Handle(stream)>>>(
        kernel, tiling, Divisor(tiling.per_system()));
  }
  return LaunchStatus();
}

template <typename... Kernels>
void AddPortable(Registry& registry, KernelList<Kernels...> /*list*/) {
  const auto add = [&]<typename Kernel>() {
    if constexpr (requires { &Kernel::extent; }) {
      registry.AddKernel<Kernel>(LaunchPortable<Kernel>);
    } else {
      AddPortable(registry, Kernel{});
    }
  };
  (add.template operator()<Kernels>(), ...);
}

}  // namespace headrace::cuda
