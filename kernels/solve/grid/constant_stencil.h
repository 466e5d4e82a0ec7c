// The five-point stencil with one weight for each axis, and its kernels.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/backend/portable.h"
#include "kernels/solve/operator.h"

namespace headrace {

// Every wall is ghost = alpha * edge + beta * value. The first term changes the edge cell's
// diagonal and the second moves into b, so that kernels take what lies outside as 0.
template <typename T>
struct ConstantStencil {
  // Which walls of an axis a cell touches.
  enum Edge : uint8_t { kInner, kLow, kHigh, kBoth };

  int64_t rows;
  int64_t columns;
  T weight_y;
  T weight_x;
  T diagonal[4][4];  // By Edge in y, then in x.
  T inverse_diagonal[4][4];

  HR_PORTABLE static int EdgeOf(int64_t i, int64_t size) {
    return (i == 0 ? kLow : kInner) | (i == size - 1 ? kHigh : kInner);
  }
  HR_PORTABLE T Diagonal(int64_t y, int64_t x) const {
    return diagonal[EdgeOf(y, rows)][EdgeOf(x, columns)];
  }
  HR_PORTABLE T InverseDiagonal(int64_t y, int64_t x) const {
    return inverse_diagonal[EdgeOf(y, rows)][EdgeOf(x, columns)];
  }

  struct Neighbours {
    T north, south, west, east;
  };

  // `u` points at cell (y, x).
  HR_PORTABLE Neighbours Around(const T* u, int64_t y, int64_t x) const {
    return {y > 0 ? u[-columns] : 0, y + 1 < rows ? u[columns] : 0, x > 0 ? u[-1] : 0,
            x + 1 < columns ? u[1] : 0};
  }

  HR_PORTABLE T Pull(const Neighbours& n) const {
    return weight_y * (n.north + n.south) + weight_x * (n.west + n.east);
  }

  // A cell's next value. Every sweep kernel uses this, which is why they agree bit for bit.
  template <bool kOverRelaxed>
  HR_PORTABLE T Relax(T u, const Neighbours& n, T b, T inverse, T omega) const {
    const T balanced = (b + Pull(n)) * inverse;
    return kOverRelaxed ? u + omega * (balanced - u) : balanced;
  }
};

// Half a sweep: relaxes the cells of one colour, in place. The extent has half the columns.
template <typename T>
struct RelaxColour {
  Extent extent;
  Systems systems;
  ConstantStencil<T> stencil;
  int colour;
  T omega;
  const T* b;
  T* u;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE void operator()(Cell cell) const {
    const int64_t x = 2 * cell.x + ((cell.y + colour) & 1);
    if (x >= stencil.columns) return;
    const int64_t i = (cell.system * stencil.rows + cell.y) * stencil.columns + x;
    const auto around = stencil.Around(u + i, cell.y, x);
    const T inverse = stencil.InverseDiagonal(cell.y, x);
    u[i] = omega == 1 ? stencil.template Relax<false>(u[i], around, b[i], inverse, omega)
                      : stencil.template Relax<true>(u[i], around, b[i], inverse, omega);
  }
};

// Several red-black sweeps in one pass over memory, from `from` to `to`, which must differ. A back
// end that offers this adds a BlockedSweepLimits to its registry too.
template <typename T>
struct BlockedSweeps {
  Systems systems;
  ConstantStencil<T> stencil;
  int sweeps;
  int first_colour;
  T omega;
  const T* b;
  const T* from;
  T* to;
};

template <typename T>
struct BlockedSweepLimits {
  int most_sweeps;
};

// b += weight * beta * value along the two walls of one axis. One cell for each along a wall.
template <typename T>
struct AddWallTerms {
  Extent extent;
  SystemSources sources;
  int axis;
  double factor[2];
  int64_t cells;   // In one system.
  int64_t along;   // The distance between neighbours along the walls,
  int64_t across;  // and from the low edge to the high.
  T* b;

  HR_PORTABLE void operator()(Cell cell) const {
    T* const low = b + cell.system * cells + cell.x * along;
    for (int side = 0; side < 2; ++side) {
      const double value = sources.Of(cell.system).walls[axis][side][cell.x];
      if (value != 0) low[side * across] += static_cast<T>(factor[side] * value);
    }
  }
};

template <typename T>
struct ApplyStencil {
  Extent extent;
  ConstantStencil<T> stencil;
  const T* u;
  T* product;

  HR_PORTABLE void operator()(Cell cell) const {
    product[cell.flat] = stencil.Diagonal(cell.y, cell.x) * u[cell.flat] -
                         stencil.Pull(stencil.Around(u + cell.flat, cell.y, cell.x));
  }
};

struct MeasureStencilRightSide {
  using Total = ResidualSums;

  Extent extent;
  Systems systems;
  ConstantStencil<double> stencil;
  const double* b;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE Total operator()(Cell cell) const {
    return RowResidual(b[cell.flat], stencil.InverseDiagonal(cell.y, cell.x), 0);
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    systems.states[system].b_norm = sqrt(sums[0]);
    systems.states[system].scaled_b_norm = sqrt(sums[1]);
  }
};

struct JudgeStencilResidual {
  using Total = ResidualSums;

  Extent extent;
  Systems systems;
  ConstantStencil<double> stencil;
  const double* b;
  const double* u;
  Verdict verdict;

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  HR_PORTABLE Total operator()(Cell cell) const {
    const auto n = stencil.Around(u + cell.flat, cell.y, cell.x);
    const double own = stencil.Diagonal(cell.y, cell.x) * u[cell.flat];
    return RowResidual(
        b[cell.flat] - (own - stencil.Pull(n)), stencil.InverseDiagonal(cell.y, cell.x),
        fabs(own) + stencil.Pull({fabs(n.north), fabs(n.south), fabs(n.west), fabs(n.east)}));
  }
  HR_PORTABLE void Finish(int64_t system, const Total& sums) const {
    verdict.Pass(systems.states, system, sums);
  }
};

using ConstantStencilKernels =
    KernelList<RelaxColour<float>, RelaxColour<double>, AddWallTerms<float>, AddWallTerms<double>,
               ApplyStencil<float>, ApplyStencil<double>, MeasureStencilRightSide,
               JudgeStencilResidual>;

}  // namespace headrace
