// Kernels whose cell is a stack of a few grid cells, one above the other in y.
//
// A stack's cells share most of their loads and all their tests for walls in z and x.
#pragma once

#include "kernels/core/tensor_type.h"
#include "kernels/solve/grid/lattice.h"
#include "kernels/solve/grid/stencil_kernel.h"

namespace headrace::grid {

// A box's rows take too many registers to stack.
template <typename Stencil>
inline constexpr int kStackCells = Stencil::kStar ? 4 : 1;

template <typename Stencil>
HR_PORTABLE StencilKernel<Stencil> ByStacks(const Stencil& stencil, Systems systems) {
  Extent extent = stencil.lattice.Cells(systems.count);
  extent.rows = CeilDiv(extent.rows, kStackCells<Stencil>);
  return {{extent, systems}, stencil};
}

// Calls `use(flat, read(point, flat))` for each cell of a stack, where `flat` is its place in a
// batch's vector. Away from the walls all reading comes first, so that the loads overlap.
template <typename Stencil, typename Read, typename Use>
HR_PORTABLE void ForEachInStack(const Stencil& stencil, const auto& stack, const Read& read,
                                const Use& use) {
  constexpr int kCells = kStackCells<Stencil>;
  const Lattice& lattice = stencil.lattice;
  Point top = PointOf<Stencil::kRank>(stack);
  top.at[1] *= kCells;
  const int64_t first = stack.system * lattice.cells() + lattice.Index(top);
  const auto flat = [&](int i) { return first + i * lattice.size[kX]; };
  const auto point = [&](int i, bool inner) {
    return Point{{top[0], top[1] + i, top[2]}, {top.inner[0], inner, top.inner[2]}};
  };
  if (top.inner[1] || (kCells > 1 && top[1] > 0 && top[1] + kCells < lattice.size[1])) {
    decltype(read(top, first)) results[kCells];
    Unrolled<0, kCells>([&](int i) { results[i] = read(point(i, true), flat(i)); });
    Unrolled<0, kCells>([&](int i) { use(flat(i), results[i]); });
    return;
  }
  for (int i = 0; i < kCells && top[1] + i < lattice.size[1]; ++i) {
    use(flat(i), read(point(i, false), flat(i)));
  }
}

}  // namespace headrace::grid
