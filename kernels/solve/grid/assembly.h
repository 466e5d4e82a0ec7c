// From a grid's description to its stencils.
#pragma once

#include "kernels/solve/grid/geometry.h"
#include "kernels/solve/grid/null_space.h"
#include "kernels/solve/grid/stencils.h"

namespace headrace::grid {

struct Materials {
  Field conductivity;
  Field shift;
  Field fixed;

  // Whether a ConstantStencil will do. A grid that is all obstacle has cells to hold.
  bool constant() const {
    return !conductivity.array && !shift.array && !fixed.array &&
           !(conductivity.IsZero() && shift.IsZero());
  }

  // Whether there can be regions that obstacles or a high contrast set apart.
  bool may_have_regions() const { return conductivity.array.has_value(); }
};

// A grid's operator A. `Stencil` is ConstantStencil or FaceStencil.
template <template <typename, int> class Stencil, int kRank>
struct Assembly {
  Geometry geometry;
  Stencil<double, kRank> wide;

  // A / unit, where the unit is a power of two that keeps float32 far from its limits.
  Stencil<float, kRank> narrow;
  double unit = 1;
  double spread = 1;  // The largest diagonal over the smallest, roughly.

  // For a high contrast only. It reads the inputs, so it is good only while they are.
  std::optional<Ties> seals;

  FieldView wall_conductivity[kAxes][2];
  std::optional<FaceStencil<double, kAxes>> with_held_cells;  // `wide` again, if it has any.
  NullSpace null_space;
  Buffer memory;
};

// Both fill in an assembly that has its geometry. The second leaves most of that to `agenda`, which
// needs the assembly and the inputs to stay, and fails on a negative number, a NaN or an infinity.
template <int kRank>
absl::Status Assemble(Stream& stream, Agenda& agenda, const Materials& materials,
                      std::span<const Buffer> inputs, Assembly<ConstantStencil, kRank>& assembly);
template <int kRank>
absl::Status Assemble(Stream& stream, Agenda& agenda, const Materials& materials,
                      std::span<const Buffer> inputs, Assembly<FaceStencil, kRank>& assembly);

// The most that an assembly of a FaceStencil holds.
int64_t VariableAssemblyBytes(const Geometry& geometry, const Materials& materials);

}  // namespace headrace::grid
