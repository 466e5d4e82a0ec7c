// The kernels that turn a caller's arrays into a stencil, and walls and held cells into b.
#pragma once

#include <cfloat>

#include "kernels/solve/grid/geometry.h"
#include "kernels/solve/grid/stencils.h"
#include "kernels/solve/operator.h"

namespace headrace::grid {

// These kernels take any FaceStencil as one of rank 3, whose z links may be null.
template <typename T>
using Faces = FaceStencil<T, kAxes>;

// Calls `visit(axis, step, index, link)` for each neighbour that a cell has a link to.
template <typename Visit>
HR_PORTABLE void ForEachLinked(const Faces<double>& faces, const Point& p, const Visit& visit) {
  const Lattice& lattice = faces.lattice;
  const int own = lattice.Index(p);
  Unrolled<0, 2 * kAxes>([&](int i) {
    const int axis = i / 2;
    const int step = i % 2 * 2 - 1;
    if (axis < kAxes - lattice.rank()) return;
    const int other = own + (lattice.Wrap(p, axis, step) - p[axis]) * lattice.Stride(axis);
    const double link = faces.link[axis][step < 0 ? other : own];
    if (link > 0) visit(axis, step, other, link);
  });
}

// What assembly learns about a grid.
struct Census {
  int64_t faulty;  // Counts back from the end to the first cell with a bad number; 0 if none has.
  int64_t held;
  int64_t insulating;  // Cells of conductivity 0.
  int64_t floating;    // Free cells with no ground.
  double largest;      // Of the free cells' diagonals, roughly,
  double largest_inverse;
  double largest_k;  // and of the conductivities that are not 0.
  double largest_inverse_k;

  HR_PORTABLE friend Census operator+(const Census& a, const Census& b) {
    return {a.faulty > b.faulty ? a.faulty : b.faulty,
            a.held + b.held,
            a.insulating + b.insulating,
            a.floating + b.floating,
            fmax(a.largest, b.largest),
            fmax(a.largest_inverse, b.largest_inverse),
            fmax(a.largest_k, b.largest_k),
            fmax(a.largest_inverse_k, b.largest_inverse_k)};
  }
};

struct AssemblyReport {
  Census census;
  double conductivity;  // Of the faulty cell.
  double shift;
};

// Fills in the float64 stencil. It keeps the links to held cells, which carry their values into b.
struct AssembleFaces {
  static constexpr bool kHeavy = true;

  using Total = Census;

  Extent extent;
  Geometry geometry;
  FieldView conductivity;
  FieldView shift;
  FieldView fixed;
  Faces<double> faces;
  double* wall_conductivity[kAxes][2];
  AssemblyReport* report;

  HR_PORTABLE static double HarmonicMean(double a, double b) {
    const double low = fmin(a, b);
    return low > 0 ? low * (2 / (1 + low / fmax(a, b))) : 0;
  }

  HR_PORTABLE Total operator()(Cell cell) const {
    const Lattice& lattice = geometry.lattice;
    const Point p = PointOf(cell);
    const double k = conductivity[cell.index];
    const double c = shift[cell.index];
    double ground = c;
    double diagonal = c;
    Unrolled<0, kAxes>([&](int axis) {
      if (axis < geometry.first_axis) return;
      const Axis& along = geometry.axes[axis];
      const bool low = !lattice.Leads(p, axis, -1);
      const bool high = !lattice.Leads(p, axis, 1);
      ground += k * along.Ground(low, high);
      diagonal += k * (2 * along.weight + along.Ground(low, high));
      Point on_face = p;
      on_face.at[axis] = 0;
      if (low) wall_conductivity[axis][0][geometry.Face(axis).Index(on_face)] = k;
      if (high) wall_conductivity[axis][1][geometry.Face(axis).Index(on_face)] = k;
      if (axis < kAxes - lattice.rank()) return;
      const int64_t next =
          cell.index + int64_t{lattice.Step(p, axis, 1) - p[axis]} * lattice.Stride(axis);
      faces.link[axis][cell.index] = high ? 0 : along.weight * HarmonicMean(k, conductivity[next]);
    });
    const bool held = fixed[cell.index] != 0 || diagonal == 0;
    faces.ground[cell.index] = held ? kHeld : ground;
    const bool sound = k >= 0 && c >= 0 && diagonal <= DBL_MAX / 2;
    return {.faulty = sound ? 0 : lattice.cells() - cell.index,
            .held = held,
            .insulating = k == 0,
            .floating = !held && ground == 0,
            .largest = held ? 0 : diagonal,
            .largest_inverse = held ? 0 : 1 / fmax(diagonal, DBL_MIN),
            .largest_k = k,
            .largest_inverse_k = k > 0 ? 1 / fmax(k, DBL_MIN) : 0};
  }

  HR_PORTABLE void Finish(int64_t /*system*/, const Census& census) const {
    const int64_t faulty = census.faulty == 0 ? 0 : geometry.lattice.cells() - census.faulty;
    *report = {census, conductivity[faulty], shift[faulty]};
  }
};

// Fills in the float32 stencil of `scale` times A, in which a link to a held cell has become
// ground, and a held cell's row is empty.
struct NarrowFaces {
  static constexpr bool kHeavy = true;

  Extent extent;
  Faces<double> wide;
  Faces<float> narrow;
  double scale;

  HR_PORTABLE void operator()(Cell cell) const {
    const bool held = wide.ground[cell.index] == kHeld;
    double ground = held ? 0 : wide.ground[cell.index];
    double ahead[kAxes] = {};
    ForEachLinked(wide, PointOf(cell), [&](int axis, int step, int other, double link) {
      if (held) return;
      if (wide.ground[other] == kHeld) {
        ground += link;
      } else if (step > 0) {
        ahead[axis] = link;
      }
    });
    narrow.ground[cell.index] = static_cast<float>(scale * ground);
    Unrolled<0, kAxes>([&](int axis) {
      if (axis < kAxes - wide.lattice.rank()) return;
      narrow.link[axis][cell.index] = static_cast<float>(scale * ahead[axis]);
    });
  }
};

// Moves the values on the two walls of one axis into b. One cell for each along a wall.
template <typename T>
struct AddWallTerms {
  static constexpr bool kHeavy = true;

  Extent extent;
  SystemSources sources;
  Geometry geometry;
  int axis;
  FieldView conductivity[2];
  T* b;

  HR_PORTABLE void operator()(Cell cell) const {
    const Lattice& lattice = geometry.lattice;
    const Axis& along = geometry.axes[axis];
    T* const low = lattice.Of(cell.system, b) + lattice.Index(PointOf(cell));
    for (int side = 0; side < 2; ++side) {
      const double value =
          sources.Of(cell.system).walls[axis - geometry.first_axis][side][cell.index];
      if (value == 0) continue;
      low[side * (lattice.size[axis] - 1) * lattice.Stride(axis)] +=
          static_cast<T>(conductivity[side][cell.index] * along.weight * along.gain[side] * value);
    }
  }
};

HR_PORTABLE inline double FirstIterate(const SystemSources& sources, int64_t system, int64_t i) {
  const SystemSource& source = sources.Of(system);
  return source.x0[sources.WithinItem(system) * source.x0_stride + i];
}

// Moves the held cells' values into their neighbours' b. In the held cells it multiplies b and x
// by 0, which leaves a NaN to be found.
template <typename T>
struct AddHeldTerms {
  static constexpr bool kHeavy = true;

  Extent extent;
  SystemSources sources;
  Faces<double> faces;
  T* b;
  T* x;

  HR_PORTABLE void operator()(Cell cell) const {
    if (faces.ground[cell.index] == kHeld) {
      b[cell.flat] *= 0;
      x[cell.flat] *= 0;
      return;
    }
    double sum = 0;
    ForEachLinked(faces, PointOf(cell), [&](int, int, int other, double link) {
      if (faces.ground[other] == kHeld) sum += link * FirstIterate(sources, cell.system, other);
    });
    // A held value that is no number is blamed on x0, not on b.
    if (sum != 0 && sum == sum) b[cell.flat] += static_cast<T>(sum);
  }
};

template <typename T>
struct RestoreHeld {
  Extent extent;
  SystemSources sources;
  const double* ground;

  HR_PORTABLE bool Skips(int64_t system) const { return sources.Of(system).x == nullptr; }
  HR_PORTABLE void operator()(Cell cell) const {
    if (ground[cell.index] != kHeld) return;
    T* const x = static_cast<T*>(sources.Of(cell.system).x);
    x[sources.WithinItem(cell.system) * extent.cells() + cell.index] =
        static_cast<T>(FirstIterate(sources, cell.system, cell.index));
  }
};

using AssemblyKernels =
    KernelList<AssembleFaces, NarrowFaces, AddWallTerms<float>, AddWallTerms<double>,
               AddHeldTerms<float>, AddHeldTerms<double>, RestoreHeld<float>, RestoreHeld<double>>;

}  // namespace headrace::grid
