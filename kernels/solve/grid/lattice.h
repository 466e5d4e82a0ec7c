// The cells of a grid, and the way from each to its neighbours.
#pragma once

#include <cstdint>
#include <utility>

#include "kernels/backend/portable.h"

namespace headrace::grid {

// Calls `visit` with each of kBegin to kEnd - 1. Unlike a loop, this is sure to be unrolled, so
// that arrays which it indexes stay in registers.
template <int kBegin, int kEnd, typename Visit>
HR_PORTABLE void Unrolled(const Visit& visit) {
  [&]<int... kSteps>(std::integer_sequence<int, kSteps...>) {
    (visit(kBegin + kSteps), ...);
  }(std::make_integer_sequence<int, kEnd - kBegin>{});
}

// Every grid has the axes z, y and x. A flat one has a single plane, and kernels of rank 2.
inline constexpr int kAxes = 3;
inline constexpr int kX = 2;

// The 27 cells of a 3 x 3 x 3 box are numbered in row-major order.
inline constexpr int kBoxCells = 27;
inline constexpr int kCentre = 13;

// How far the numbers of one rank's box reach on either side of the centre.
template <int kRank>
inline constexpr int kReach = kRank == 2 ? 4 : 13;

HR_PORTABLE constexpr int BoxStride(int axis) { return axis == 0 ? 9 : axis == 1 ? 3 : 1; }
HR_PORTABLE constexpr int Neighbour(int axis, int step) { return kCentre + step * BoxStride(axis); }
HR_PORTABLE constexpr int Opposite(int neighbour) { return 2 * kCentre - neighbour; }
HR_PORTABLE constexpr int StepTo(int neighbour, int axis) {
  return neighbour / BoxStride(axis) % 3 - 1;
}

struct Point {
  int at[kAxes];

  // Along which axes it is known to be at neither end. Where the compiler can see that, the tests
  // for walls and wrapping fall away.
  bool inner[kAxes] = {};

  HR_PORTABLE int operator[](int axis) const { return at[axis]; }
};

template <int kRank = kAxes>
HR_PORTABLE Point PointOf(const Cell& cell) {
  return {{kRank == 2 ? 0 : static_cast<int>(cell.z), static_cast<int>(cell.y),
           static_cast<int>(cell.x)}};
}

// A cell that is at no end of its kernel's extent, and so at no end of the lattice. A back end
// may pass these to a kernel that takes any type of cell.
struct InnerCell : Cell {
  int column;  // x again, in the type that lets a compiler vectorise a loop over it.
};

template <int kRank>
HR_PORTABLE Point PointOf(const InnerCell& cell) {
  return {{kRank == 2 ? 0 : static_cast<int>(cell.z), static_cast<int>(cell.y), cell.column},
          {true, true, true}};
}

// The cell with this row-major index, in a box of `size`.
HR_PORTABLE inline Point PointAt(const int (&size)[kAxes], int index) {
  const int line = index / size[2];
  return {{line / size[1], line % size[1], index % size[2]}};
}

// Where an array keeps the box around one cell.
struct Places {
  int share[kAxes][3];  // By axis, then step + 1.

  HR_PORTABLE int operator()(int neighbour) const {
    return share[0][StepTo(neighbour, 0) + 1] + share[1][StepTo(neighbour, 1) + 1] +
           share[2][StepTo(neighbour, 2) + 1];
  }
};

// The values in the box around one cell.
template <typename T, typename Stored = T>
struct Around {
  const Stored* values;
  Places places;

  HR_PORTABLE T operator()(int neighbour) const { return values[places(neighbour)]; }
};

// Has fewer than 2^31 cells. An axis of one cell is never periodic.
struct Lattice {
  int size[kAxes];
  bool periodic[kAxes];

  HR_PORTABLE int cells() const { return size[0] * size[1] * size[2]; }
  HR_PORTABLE int rank() const { return size[0] > 1 ? 3 : 2; }
  HR_PORTABLE int Stride(int axis) const {
    return axis == 0 ? size[1] * size[2] : axis == 1 ? size[2] : 1;
  }
  HR_PORTABLE int Index(const Point& p) const { return (p[0] * size[1] + p[1]) * size[2] + p[2]; }
  HR_PORTABLE Extent Cells(int64_t systems = 1) const {
    return {systems, size[0], size[1], size[2]};
  }

  // Whether the first and last cells are neighbours of the same parity.
  HR_PORTABLE bool HasSeam(int axis) const { return periodic[axis] && size[axis] % 2 == 1; }

  // Whether a step of -1, 0 or 1 from `p` meets no wall.
  HR_PORTABLE bool Leads(const Point& p, int axis, int step) const {
    return step == 0 || p.inner[axis] || periodic[axis] ||
           p[axis] != (step < 0 ? 0 : size[axis] - 1);
  }

  // The coordinate that this step would lead to if the axis were periodic.
  HR_PORTABLE int Wrap(const Point& p, int axis, int step) const {
    const int next = p[axis] + step;
    if (step == 0 || p.inner[axis]) return next;
    return step < 0 ? (next < 0 ? size[axis] - 1 : next) : (next == size[axis] ? 0 : next);
  }

  // The one that it does lead to. At a wall it stays, so that it is always safe to read there.
  HR_PORTABLE int Step(const Point& p, int axis, int step) const {
    return Leads(p, axis, step) ? Wrap(p, axis, step) : p[axis];
  }

  template <int kRank>
  HR_PORTABLE Places PlacesAround(const Point& p) const {
    Places places = {};
    Unrolled<3 * (kAxes - kRank), 3 * kAxes>(
        [&](int i) { places.share[i / 3][i % 3] = Step(p, i / 3, i % 3 - 1) * Stride(i / 3); });
    return places;
  }

  // One system's part of a batch's vector.
  template <typename T>
  HR_PORTABLE T* Of(int64_t system, T* vector) const {
    return vector + system * cells();
  }
};

}  // namespace headrace::grid
