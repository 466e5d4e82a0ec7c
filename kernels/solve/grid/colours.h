// The order in which a sweep takes a grid's cells.
#pragma once

#include "kernels/solve/grid/lattice.h"

namespace headrace::grid {

// Cells of which no two are neighbours: every other one along x, in a box.
struct Colour {
  int begin[kAxes];
  int end[kAxes];
  int parity;  // For a star: of the cells' index sum. Otherwise z and y step by two as well.
};

// In the order of a forward sweep: red and black for a star, otherwise one colour for each corner
// of a square or cube. The last plane of an axis with a seam has colours of its own, which come
// later. A colour may be empty.
template <typename Stencil>
class Colours {
 public:
  static constexpr int kStep = Stencil::kStar ? 1 : 2;  // In z and y.

  HR_PORTABLE explicit Colours(const Lattice& lattice) : lattice_(lattice) {}

  HR_PORTABLE int count() const {
    return kPerBox << (lattice_.HasSeam(0) + lattice_.HasSeam(1) + lattice_.HasSeam(2));
  }

  HR_PORTABLE Colour operator[](int i) const {
    Colour colour = {.parity = i % 2};
    int box = i / kPerBox;  // A bit for each seam: whether this is its last plane.
    Unrolled<0, kAxes>([&](int axis) {
      const int size = lattice_.size[axis];
      const bool seam = lattice_.HasSeam(axis);
      const bool last = seam && box % 2 == 1;
      if (seam) box /= 2;
      const int corner = Stencil::kStar ? 0 : (i % kPerBox) >> (kX - axis) & 1;
      colour.begin[axis] = (last ? size - 1 : 0) + corner;
      colour.end[axis] = seam && !last ? size - 1 : size;
    });
    return colour;
  }

  // Has a cell for each of the colour's.
  HR_PORTABLE static Extent ExtentOf(const Colour& colour, int64_t systems) {
    const auto count = [&](int axis, int step) {
      return (colour.end[axis] - colour.begin[axis] + step - 1) / step;
    };
    return {systems, count(0, kStep), count(1, kStep), count(kX, 2)};
  }

 private:
  static constexpr int kPerBox = Stencil::kStar ? 2 : 1 << Stencil::kRank;

  const Lattice& lattice_;
};

}  // namespace headrace::grid
