// The middle of each line gets a loop of its own, which tests for no wall and can be vectorised.
#include "kernels/cpu/grid/stencil_loops.h"

#include "kernels/cpu/portable.h"
#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/krylov_kernels.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cpu {
namespace {

template <typename Kernel>
struct ByInnerCells : Kernel {
  // The columns of a run that are inner cells.
  std::pair<int, int> InnerPart(const Cell& first, int64_t count) const {
    // Past a seam, it is the second coarse cell that has the first fine one.
    constexpr int kMargin = std::derived_from<Kernel, grid::Transfer> ? 2 : 1;
    const Extent& extent = this->extent;
    const auto inner = [](int64_t i, int64_t size) { return i >= kMargin && i < size - kMargin; };
    const int64_t begin = std::max<int64_t>(first.x, kMargin);
    const int64_t end = std::min(first.x + count, extent.columns - kMargin);
    const bool any = begin < end && inner(first.y, extent.rows) &&
                     (Kernel::kRank == 2 || inner(first.z, extent.planes));
    return any ? std::pair(begin, end) : std::pair(first.x, first.x);
  }
};

// Calls `outer(cell)` for the cells of a run on either side of [begin, end).
void ForOuterCells(const Cell& first, int64_t count, int begin, int end, const auto& outer) {
  for (int64_t i = 0; i < count; ++i) {
    if (first.x + i == begin) i += end - begin;
    if (i < count) outer(Along(first, i));
  }
}

template <typename Kernel>
void RunAlong(const ByInnerCells<Kernel>& kernel, const Cell& first, int64_t count) {
  const std::pair inner = kernel.InnerPart(first, count);
  ForOuterCells(first, count, inner.first, inner.second, kernel);
  const auto run = [&] {
#pragma omp simd
    for (int x = inner.first; x < inner.second; ++x) {
      kernel(grid::InnerCell{Along(first, x - first.x), x});
    }
  };
  // The compiler vectorises a sweep's loop only if these tests are out of it.
  if constexpr (requires { kernel.omega; }) {
    if (kernel.omega == 1) return run();
    if (!kernel.twice) return run();
  }
  run();
}

template <Reduction Kernel>
void AddAlong(const ByInnerCells<Kernel>& kernel, const Cell& first, int64_t count,
              typename Kernel::Total& total) {
  const auto [begin, end] = kernel.InnerPart(first, count);
  ForOuterCells(first, count, begin, end, [&](const Cell& cell) { total = total + kernel(cell); });
  for (int x = begin; x < end; ++x) {
    total = total + kernel(grid::InnerCell{Along(first, x - first.x), x});
  }
}

}  // namespace

void AddStencilLoops(Registry& registry) {
  AddPortable<ByInnerCells>(registry, KernelList<grid::CycleKernels, grid::EquationKernels,
                                                 grid::SweepKernels, grid::StepChoiceKernels>{});
}

}  // namespace headrace::cpu
