// The three forms in which a grid's operator is kept.
//
// In all of them a cell has a link to each neighbour and a ground, which ties it to zero:
//
//   (A u)_i = ground_i u_i + sum over j of link_ij (u_i - u_j)
//
// Written so, a constant u over a region without ground gives exactly 0, in float32 too. A stencil
// has a `lattice` and a `RowAt(point)`. A row has a `ground`, the `inverse` of its diagonal and
// `ForEachLink`. A row whose inverse is 0 counts as empty.
#pragma once

#include <cmath>

#include "kernels/solve/grid/lattice.h"

namespace headrace::grid {

// The links' sum over the neighbours' values, which `u` gives by number.
template <typename Row, typename Values>
HR_PORTABLE auto Pull(const Row& row, const Values& u) {
  if constexpr (requires { row.Pull(u); }) {
    return row.Pull(u);
  } else {
    decltype(row.ground) sum = 0;
    row.ForEachLink([&](int neighbour, auto link) { sum += link * u(neighbour); });
    return sum;
  }
}

// (A u)_i.
template <typename Row, typename Values>
HR_PORTABLE auto Multiply(const Row& row, const Values& u) {
  const auto own = u(kCentre);
  decltype(row.ground) sum = 0;
  row.ForEachLink([&](int neighbour, auto link) { sum += link * (own - u(neighbour)); });
  return sum + row.ground * own;
}

template <typename Row>
HR_PORTABLE auto Diagonal(const Row& row) {
  auto sum = row.ground;
  row.ForEachLink([&](int, auto link) { sum += link; });
  return sum;
}

// Where Gauss-Seidel with over-relaxation takes `u`, given the value that balances its row.
template <typename T>
HR_PORTABLE T OverRelax(T u, T balanced, T omega) {
  return u + omega * (balanced - u);
}

// Five or seven points, with one conductivity and one shift. Needs no memory.
template <typename T, int kRankOf>
struct ConstantStencil {
  using Real = T;
  static constexpr int kRank = kRankOf;
  static constexpr bool kStar = true;

  // Which walls of an axis a cell touches.
  enum Edge : uint8_t { kInner, kLow, kHigh, kBoth };

  struct Row {
    T weight[kAxes];
    bool open[kAxes][2];
    T ground;
    T inverse;

    template <typename Visit>
    HR_PORTABLE void ForEachLink(const Visit& visit) const {
      Unrolled<2 * (kAxes - kRank), 2 * kAxes>([&](int i) {
        visit(Neighbour(i / 2, i % 2 * 2 - 1), open[i / 2][i % 2] ? weight[i / 2] : 0);
      });
    }

    template <typename Values>
    HR_PORTABLE T Pull(const Values& u) const {
      return PullOf(weight, [&](int axis, int step) {
        const T value = u(Neighbour(axis, step));
        return open[axis][(step + 1) / 2] ? value : 0;
      });
    }
  };

  Lattice lattice;
  T weight[kAxes];
  T ground[4][4][4];  // By Edge in z, y and x.
  T inverse[4][4][4];

  // Every sweep kernel adds in this order, which is why they agree bit for bit. `u(axis, step)` is
  // 0 beyond a wall.
  template <typename Values>
  HR_PORTABLE static T PullOf(const T (&weight)[kAxes], const Values& u) {
    const auto along = [&](int axis) { return weight[axis] * (u(axis, -1) + u(axis, 1)); };
    return kRank == 2 ? along(1) + along(2) : along(0) + along(1) + along(2);
  }

  HR_PORTABLE int EdgeOf(const Point& p, int axis) const {
    if (axis < kAxes - kRank) return kBoth;
    return (lattice.Leads(p, axis, -1) ? kInner : kLow) |
           (lattice.Leads(p, axis, 1) ? kInner : kHigh);
  }

  HR_PORTABLE Row RowAt(const Point& p) const {
    Row row = {};
    int edge[kAxes];
    Unrolled<0, kAxes>([&](int axis) {
      edge[axis] = EdgeOf(p, axis);
      row.weight[axis] = weight[axis];
      row.open[axis][0] = lattice.Leads(p, axis, -1);
      row.open[axis][1] = lattice.Leads(p, axis, 1);
    });
    row.ground = ground[edge[0]][edge[1]][edge[2]];
    row.inverse = inverse[edge[0]][edge[1]][edge[2]];
    return row;
  }
};

// The ground of a cell that keeps its x0.
inline constexpr double kHeld = -1;

// Five or seven points, with a link for each face between cells.
template <typename T, int kRankOf>
struct FaceStencil {
  using Real = T;
  static constexpr int kRank = kRankOf;
  static constexpr bool kStar = true;

  struct Row {
    T link[kAxes][2];
    T ground;
    T inverse;

    template <typename Visit>
    HR_PORTABLE void ForEachLink(const Visit& visit) const {
      Unrolled<2 * (kAxes - kRank), 2 * kAxes>(
          [&](int i) { visit(Neighbour(i / 2, i % 2 * 2 - 1), link[i / 2][i % 2]); });
    }
  };

  Lattice lattice;
  T* link[kAxes];  // To the next cell along each axis; 0 at a wall, where the first cell finds it.
  T* ground;

  HR_PORTABLE Row RowAt(const Point& p) const {
    const int index = lattice.Index(p);
    Row row = {.ground = ground[index]};
    Unrolled<kAxes - kRank, kAxes>([&](int axis) {
      const int back = (lattice.Wrap(p, axis, -1) - p[axis]) * lattice.Stride(axis);
      row.link[axis][0] = link[axis][index + back];
      row.link[axis][1] = link[axis][index];
    });
    const T diagonal = Diagonal(row);
    row.inverse = row.ground >= 0 && diagonal > 0 ? 1 / diagonal : 0;
    return row;
  }
};

// Where a coarse level keeps one number for each cell.
//
// Below a constant stencil, all cells that are far from the walls have the same numbers, so each
// axis is folded to its two ends and one cell for the middle. Along x the even cells come before
// the odd ones, so that a colour's are side by side.
struct Layout {
  static constexpr int kEnd = 4;

  int size[kAxes];
  int cut[kAxes];  // How many cells the fold leaves out.

  static Layout Of(const Lattice& lattice, bool folded) {
    Layout layout = {};
    for (int axis = 0; axis < kAxes; ++axis) {
      const int whole = lattice.size[axis];
      layout.size[axis] = folded && whole > 2 * kEnd + 1 ? 2 * kEnd + 1 : whole;
      layout.cut[axis] = whole - layout.size[axis];
    }
    return layout;
  }

  int64_t slots() const { return size[0] * size[1] * size[2]; }

  // What coordinate `i` adds to a cell's slot.
  HR_PORTABLE int Share(int axis, int i) const {
    const int near = i < kEnd ? i : kEnd;
    const int kept = i - cut[axis] > near ? i - cut[axis] : near;
    if (axis == kX) return (kept >> 1) + (kept & 1) * ((size[kX] + 1) >> 1);
    return kept * size[kX] * (axis == 0 ? size[1] : 1);
  }
  HR_PORTABLE int Slot(const Point& p) const {
    return Share(0, p[0]) + Share(1, p[1]) + Share(2, p[2]);
  }

  // A cell of the lattice that the `index`th cell of the folded box stands for.
  HR_PORTABLE Point Unfold(int64_t index) const {
    Point p = PointAt(size, static_cast<int>(index));
    Unrolled<0, kAxes>([&](int axis) {
      p.at[axis] += p[axis] < kEnd ? 0 : p[axis] == kEnd ? cut[axis] / 2 : cut[axis];
    });
    return p;
  }
};

// Nine or twenty-seven points: the operator of a coarse level.
template <int kRankOf>
struct BoxStencil {
  using Real = float;
  static constexpr int kRank = kRankOf;
  static constexpr bool kStar = false;

  // A plane has one number for each slot. A link is kept by the earlier of its two cells, in the
  // plane that counts from there to the later. One that would cross a wall is 0.
  static constexpr int kGroundPlane = 0;
  static constexpr int kInversePlane = kReach<kRank> + 1;
  static constexpr int kPlanes = kInversePlane + 1;

  struct Row {
    float ahead[kReach<kRank>];
    float behind[kReach<kRank>];
    float ground;
    float inverse;

    template <typename Visit>
    HR_PORTABLE void ForEachLink(const Visit& visit) const {
      Unrolled<0, kReach<kRank>>([&](int i) {
        visit(kCentre - 1 - i, behind[i]);
        visit(kCentre + 1 + i, ahead[i]);
      });
    }
  };

  Lattice lattice;
  Layout layout;
  float* planes[kPlanes];

  HR_PORTABLE Row RowAt(const Point& p) const {
    Places slots = {};
    Unrolled<3 * (kAxes - kRank), 3 * kAxes>([&](int i) {
      slots.share[i / 3][i % 3] = layout.Share(i / 3, lattice.Wrap(p, i / 3, i % 3 - 1));
    });
    Row row = {.ground = planes[kGroundPlane][slots(kCentre)],
               .inverse = planes[kInversePlane][slots(kCentre)]};
    Unrolled<0, kReach<kRank>>([&](int i) {
      row.ahead[i] = planes[1 + i][slots(kCentre)];
      row.behind[i] = planes[1 + i][slots(kCentre - 1 - i)];
    });
    return row;
  }
};

// The values of `vector` around a cell of one system, in the stencil's precision.
template <typename Stencil, typename Stored>
HR_PORTABLE Around<typename Stencil::Real, Stored> ValuesAround(const Stencil& stencil,
                                                                const Stored* vector,
                                                                int64_t system, const Point& p) {
  return {stencil.lattice.Of(system, vector),
          stencil.lattice.template PlacesAround<Stencil::kRank>(p)};
}

// `Kernel` for each stencil that a grid's own cells can have.
template <template <typename> class Kernel, typename T>
using ForFineStencils = KernelList<Kernel<ConstantStencil<T, 2>>, Kernel<ConstantStencil<T, 3>>,
                                   Kernel<FaceStencil<T, 2>>, Kernel<FaceStencil<T, 3>>>;

template <template <typename> class Kernel>
using ForCoarseStencils = KernelList<Kernel<BoxStencil<2>>, Kernel<BoxStencil<3>>>;

}  // namespace headrace::grid
