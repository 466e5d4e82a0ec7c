// A grid's shape and walls, checked and reduced to numbers.
#pragma once

#include "kernels/solve/grid/lattice.h"

namespace headrace::grid {

// Every wall is ghost = (1 - leak) * edge + gain * value. The leak grounds the edge cell, and the
// value moves into b.
struct Axis {
  double spacing = 1;
  double weight = 0;  // 1 / spacing^2, or 0 for the z of a flat grid.
  double leak[2] = {};
  double gain[2] = {};

  // For a conductivity of 1, at a cell that touches these walls.
  HR_PORTABLE double Ground(bool low, bool high) const {
    return weight * ((low ? leak[0] : 0) + (high ? leak[1] : 0));
  }
};

struct Geometry {
  Lattice lattice;
  Axis axes[kAxes];
  int first_axis;  // The one that is the caller's axis 0.

  // The cells along either wall of an axis.
  HR_PORTABLE Lattice Face(int axis) const {
    Lattice face = lattice;
    face.size[axis] = 1;
    return face;
  }
};

}  // namespace headrace::grid
