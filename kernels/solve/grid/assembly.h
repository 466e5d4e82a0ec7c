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

  bool may_insulate() const { return conductivity.array || conductivity.IsZero(); }
};

// A grid's operator A. `Stencil` is ConstantStencil or FaceStencil.
template <template <typename, int> class Stencil, int kRank>
struct Assembly {
  Geometry geometry;
  Stencil<double, kRank> wide;

  // A / unit, where the unit is a power of two that keeps float32 far from its limits.
  Stencil<float, kRank> narrow;
  double unit = 1;

  // For a high contrast only. It reads the inputs, so it is good only while they are.
  std::optional<Ties> seals;

  FieldView wall_conductivity[kAxes][2];
  std::optional<FaceStencil<double, kAxes>> with_held_cells;  // `wide` again, if it has any.
  NullSpace null_space;
  Buffer memory;
};

template <int kRank>
Assembly<ConstantStencil, kRank> AssembleConstant(const Geometry& geometry,
                                                  const Materials& materials);

// Waits for the stream, and fails on a negative number, a NaN or an infinity.
template <int kRank>
absl::StatusOr<Assembly<FaceStencil, kRank>> AssembleVariable(Stream& stream,
                                                              const Geometry& geometry,
                                                              const Materials& materials,
                                                              std::span<const Buffer> inputs);

// The most that AssembleVariable holds at once.
int64_t VariableAssemblyBytes(const Geometry& geometry, const Materials& materials);

}  // namespace headrace::grid
