// Moving vectors between a level and the next coarser one.
#pragma once

#include "kernels/solve/grid/stencils.h"

namespace headrace::grid {

// The matrix P, by columns. Along a halved axis the even cells are the coarse ones. Each passes
// its value to its own fine cell, and a weighted share to the odd cells in the box around that.
struct Interpolation {
  Lattice fine;
  Lattice coarse;
  bool halved[kAxes];
  Layout layout;  // Of the coarse cells.

  // A plane for each neighbour that Reaches, but the centre. A weight is 0 if it has no odd cell.
  float* weights[kBoxCells];

  HR_PORTABLE bool Reaches(int neighbour) const {
    return (halved[0] || StepTo(neighbour, 0) == 0) && (halved[1] || StepTo(neighbour, 1) == 0) &&
           (halved[2] || StepTo(neighbour, 2) == 0);
  }

  HR_PORTABLE float Weight(int neighbour, int slot) const {
    return neighbour == kCentre ? 1 : weights[neighbour][slot];
  }

  // A seam leaves two coarse cells half as far apart as the rest. They are numbered 0 and 1, so
  // that the next level closes that gap, which would otherwise get ever narrower.
  HR_PORTABLE Point FineOf(Point p) const {
    Unrolled<0, kAxes>([&](int axis) {
      if (halved[axis]) p.at[axis] = 2 * (fine.HasSeam(axis) ? coarse.Wrap(p, axis, -1) : p[axis]);
    });
    return p;
  }

  // A coarse cell's part of P^T r, given r around its fine cell.
  template <int kRank, typename Values>
  HR_PORTABLE float Gather(const Point& p, const Values& r) const {
    const int slot = layout.Slot(p);
    float sum = 0;
    Unrolled<kCentre - kReach<kRank>, kCentre + kReach<kRank> + 1>([&](int neighbour) {
      if (Reaches(neighbour)) sum += Weight(neighbour, slot) * r(neighbour);
    });
    return sum;
  }

  // Calls `visit(neighbour, value)` with P x on a coarse cell's own fine cell and on those that
  // follow it, of which the last may lie beyond the lattice.
  template <int kRank, typename Visit>
  HR_PORTABLE void Spread(const Point& p, const float* x, const Visit& visit) const {
    Places cells = {};
    Places slots = {};
    Unrolled<2 * (kAxes - kRank), 2 * kAxes>([&](int i) {
      const int at = coarse.Wrap(p, i / 2, i % 2);
      cells.share[i / 2][1 + i % 2] = at * coarse.Stride(i / 2);
      slots.share[i / 2][1 + i % 2] = layout.Share(i / 2, at);
    });
    const auto corner = [](int bits) {
      return kCentre + 9 * (bits >> 2) + 3 * (bits >> 1 & 1) + (bits & 1);
    };
    Unrolled<0, 1 << kRank>([&](int child) {
      if (!Reaches(corner(child))) return;
      float sum = 0;
      Unrolled<0, 1 << kRank>([&](int parent) {
        if ((parent & ~child) != 0) return;
        const int from = corner(parent);
        sum += Weight(corner(child) - 2 * (from - kCentre), slots(from)) * x[cells(from)];
      });
      visit(corner(child), sum);
    });
  }
};

}  // namespace headrace::grid
