// The kernels that work out a coarse level from the operator above it.
//
// Each has one cell for each slot of the coarse layout, from `first` on. They add in float64, and
// go along periodic axes by steps, so that a neighbour which lies both ways round counts once for
// each.
#pragma once

#include "kernels/solve/grid/interpolation.h"

namespace headrace::grid {

// Moves `p` to its `neighbour`, and says whether that is odd along every axis on which it moved.
HR_PORTABLE inline bool MoveToOddCell(const Lattice& lattice, int neighbour, Point& p) {
  bool odd = true;
  Unrolled<0, kAxes>([&](int axis) {
    const int step = StepTo(neighbour, axis);
    p.at[axis] = lattice.Step(p, axis, step);
    odd &= step == 0 || p[axis] % 2 == 1;
  });
  return odd;
}

// Fills in P. An odd cell takes the mean of its less odd neighbours, weighted by its own links
// summed over the axes on which it is even, so that P follows jumps in the conductivity.
template <typename Stencil>
struct WeighInterpolation {
  static constexpr bool kHeavy = true;
  static constexpr int kCorner = kCentre - kReach<Stencil::kRank>;

  Extent extent;
  Stencil stencil;
  Interpolation interpolation;
  int first = 0;

  HR_PORTABLE void operator()(Cell cell) const {
    const Point coarse = interpolation.layout.Unfold(first + cell.x);
    const int slot = interpolation.layout.Slot(coarse);
    double column[kBoxCells] = {};
    column[kCentre] = 1;
    for (int oddness = 1; oddness <= Stencil::kRank; ++oddness) {
      for (int to = kCorner; to <= Opposite(kCorner); ++to) {
        if (Oddness(to) != oddness || !interpolation.Reaches(to)) continue;
        Point p = interpolation.FineOf(coarse);
        if (MoveToOddCell(stencil.lattice, to, p)) {
          column[to] = Mean(stencil.RowAt(p), to, column);
        }
        interpolation.weights[to][slot] = static_cast<float>(column[to]);
      }
    }
  }

  HR_PORTABLE static int Oddness(int to) {
    return (StepTo(to, 0) & 1) + (StepTo(to, 1) & 1) + (StepTo(to, 2) & 1);
  }

  // The value of `column` at `to`, whose row this is, from those nearer to the centre.
  HR_PORTABLE static double Mean(const typename Stencil::Row& row, int to, const double* column) {
    double collapsed[kBoxCells] = {};
    row.ForEachLink([&](int neighbour, float link) {
      int along_odd = kCentre;
      Unrolled<0, kAxes>([&](int axis) {
        along_odd += (StepTo(to, axis) & 1) * StepTo(neighbour, axis) * BoxStride(axis);
      });
      collapsed[along_odd] += link;
    });
    double total = 0;
    double sum = 0;
    for (int source = kCorner; source <= Opposite(kCorner); ++source) {
      if (source == kCentre || !(collapsed[source] > 0)) continue;
      total += collapsed[source];
      bool inward = true;
      Unrolled<0, kAxes>([&](int axis) { inward &= StepTo(source, axis) * StepTo(to, axis) <= 0; });
      if (inward) sum += collapsed[source] * column[to + source - kCentre];
    }
    const double ground = row.ground > 0 ? row.ground : 0;
    if (total > 0) return sum / (total + ground);

    // A cell with obstacles on both sides would act as a ground on every level below. So it goes
    // with the coarse cell before it, as far as its other links outweigh its own ground.
    const bool follows = StepTo(to, 0) >= 0 && StepTo(to, 1) >= 0 && StepTo(to, 2) >= 0;
    return follows && row.inverse != 0 ? fmax(1 - ground * row.inverse, 0.0) : 0;
  }
};

// Fills in the links and the ground of P^T A P.
template <typename Stencil>
struct ProjectOperator {
  static constexpr bool kHeavy = true;
  static constexpr int kRank = Stencil::kRank;
  static constexpr int kCorner = kCentre - kReach<kRank>;

  // A times a column of P lies in a window of five cells each way.
  static constexpr int kWindowCells = kRank == 2 ? 25 : 125;

  // A row of P whose sum is this near to 1 differs from it only by rounding.
  static constexpr double kRounding = 1e-6;

  // A column with less energy than `least_energy` of its cells' own is constant over a region that
  // nothing anchors, or all but so. What is left is rounding, so it is grounded up to this share.
  static constexpr double kNullEnergy = 1e-3;

  Extent extent;
  Stencil stencil;
  Interpolation interpolation;
  BoxStencil<kRank> coarse;
  double least_energy;
  int first = 0;

  HR_PORTABLE static int WindowStep(int neighbour) {
    return 25 * StepTo(neighbour, 0) + 5 * StepTo(neighbour, 1) + StepTo(neighbour, 2);
  }

  HR_PORTABLE void operator()(Cell cell) const {
    const Point own = coarse.layout.Unfold(first + cell.x);
    const int slot = coarse.layout.Slot(own);
    double product[kWindowCells] = {};
    double ground = 0;
    double energy_apart = 0;
    for (int to = kCorner; to <= Opposite(kCorner); ++to) {
      const double weight = interpolation.Reaches(to) ? interpolation.Weight(to, slot) : 0;
      if (weight == 0) continue;
      Point p = interpolation.FineOf(own);
      MoveToOddCell(stencil.lattice, to, p);
      const auto row = stencil.RowAt(p);
      double* const here = product + kWindowCells / 2 + WindowStep(to);
      double diagonal = row.ground;
      row.ForEachLink([&](int neighbour, float link) {
        here[WindowStep(neighbour)] -= weight * link;
        diagonal += link;
      });
      *here += weight * diagonal;
      ground += weight * row.ground;
      energy_apart += weight * weight * diagonal;
    }

    // The ground is the column's product with P 1. Taking that as 1 less a shortfall makes it
    // exactly 0 where nothing anchors the region.
    double links[kBoxCells] = {};
    for (int i = 0; i < kWindowCells; ++i) {
      if (product[i] == 0) continue;
      const Point offset = {{kRank == 2 ? 0 : i / 25 - 2, i / 5 % 5 - 2, i % 5 - 2}};
      double shortfall = 1;
      ForEachParent(own, offset, [&](int parent, double weight) {
        links[parent] -= product[i] * weight;
        shortfall -= weight;
      });
      if (fabs(shortfall) > kRounding) ground -= product[i] * shortfall;
    }
    const double energy = -links[kCentre];
    if (energy < least_energy * energy_apart) ground += kNullEnergy * energy_apart - energy;
    coarse.planes[coarse.kGroundPlane][slot] = static_cast<float>(ground);
    for (int i = 1; i <= kReach<kRank>; ++i) {
      coarse.planes[i][slot] = static_cast<float>(links[kCentre + i]);
    }
  }

  // Visits the row of P at `offset` from the fine cell of `own`: each coarse cell, as a neighbour
  // of `own`, with its weight.
  template <typename Visit>
  HR_PORTABLE void ForEachParent(const Point& own, const Point& offset, const Visit& visit) const {
    const Point centre = interpolation.FineOf(own);
    int between = 0;  // A bit for each axis on which the cell has two parents.
    Unrolled<0, kAxes>([&](int axis) {
      const int at = stencil.lattice.Wrap(centre, axis, offset[axis] < 0 ? -1 : 1);
      if (interpolation.halved[axis] && offset[axis] % 2 != 0 && at % 2 == 1) between |= 1 << axis;
    });
    for (int stays = 0; stays <= between; ++stays) {
      if ((stays & ~between) != 0) continue;
      Point p = own;
      int parent = kCentre;
      int child = kCentre;
      Unrolled<0, kAxes>([&](int axis) {
        const int sign = (offset[axis] > 0) - (offset[axis] < 0);
        const int step = (stays >> axis & 1) != 0 ? 0 : sign;
        p.at[axis] = coarse.lattice.Wrap(own, axis, step);
        if (coarse.lattice.size[axis] > 1) parent += step * BoxStride(axis);
        if ((between >> axis & 1) != 0) child += (step == 0 ? sign : -sign) * BoxStride(axis);
      });
      visit(parent, interpolation.Weight(child, coarse.layout.Slot(p)));
    }
  }
};

// Fills in the inverse diagonal, which is 0 where rounding has left nothing of the diagonal.
template <typename Stencil>
struct InvertDiagonal {
  static constexpr bool kHeavy = true;
  static constexpr float kRounding = 1e-5F;
  static constexpr float kSmallest = 1e-30F;

  Extent extent;
  Stencil stencil;
  int first = 0;

  HR_PORTABLE void operator()(Cell cell) const {
    const Point p = stencil.layout.Unfold(first + cell.x);
    const auto row = stencil.RowAt(p);
    float magnitude = fabsf(row.ground);
    row.ForEachLink([&](int, float link) { magnitude += fabsf(link); });
    const float diagonal = Diagonal(row);
    stencil.planes[Stencil::kInversePlane][stencil.layout.Slot(p)] =
        diagonal > kRounding * magnitude + kSmallest ? 1 / diagonal : 0;
  }
};

using CoarseningKernels =
    KernelList<ForFineStencils<WeighInterpolation, float>, ForCoarseStencils<WeighInterpolation>,
               ForFineStencils<ProjectOperator, float>, ForCoarseStencils<ProjectOperator>,
               ForCoarseStencils<InvertDiagonal>>;

}  // namespace headrace::grid
