// The kernels that find a grid's connected regions, and that add vectors up over them.
#pragma once

#include <cmath>

#include "kernels/solve/grid/assembly_kernels.h"

namespace headrace::grid {

// What holds a region together, and what anchors it. By default any link or ground does.
struct Ties {
  Faces<double> faces;
  FieldView conductivity;
  double weak = 0;         // A conductivity below this share of its neighbour's is a cut,
  double faint = 0;        // and so is one that is no more than this.
  double weak_ground = 0;  // For a conductivity of 1, the largest ground that is no anchor.
  double top = 1;          // The largest conductivity.

  template <typename Visit>
  HR_PORTABLE void ForEachNeighbour(int cell, const Visit& visit) const {
    ForEachLinked(faces, PointAt(faces.lattice.size, cell), visit);
  }

  HR_PORTABLE bool Joins(int a, int b) const {
    if (weak == 0) return true;
    const double p = conductivity[a];
    const double q = conductivity[b];
    return p > faint && q > faint && p > weak * q && q > weak * p;
  }

  HR_PORTABLE bool Anchors(int cell) const {
    return faces.ground[cell] == kHeld || faces.ground[cell] > weak_ground * conductivity[cell];
  }
};

// The root of all anchored cells. Any other tree is a region, whose root is its first cell.
inline constexpr int kAnchor = -1;

// Union-find for many threads at once, through a back end's `Atomics`. Parents come before their
// children, so the roots do not depend on timing. Each search halves its path, which keeps the
// time all but linear, in a labyrinth too.
template <typename Atomics>
struct Forest {
  int* parents;

  HR_PORTABLE int Root(int cell) const {
    for (;;) {
      const int parent = Atomics::Load(parents[cell]);
      if (parent == cell || parent == kAnchor) return parent;
      const int above = Atomics::Load(parents[parent]);
      if (above == parent) return parent;
      Atomics::Store(parents[cell], above);
      if (above == kAnchor) return kAnchor;
      cell = above;
    }
  }

  HR_PORTABLE void Join(int a, int b) const {
    for (;;) {
      const int p = Root(a);
      const int q = Root(b);
      const int later = p > q ? p : q;
      if (p == q || Atomics::Replace(parents[later], later, p > q ? q : p)) return;
    }
  }
};

// Gives each cell its earliest neighbour for a parent.
struct PlantForest {
  static constexpr bool kHeavy = true;

  Extent extent;
  Ties ties;
  int* parents;
  int first = 0;

  HR_PORTABLE void operator()(Cell cell) const {
    const int own = first + static_cast<int>(cell.x);
    int parent = own;
    bool left_out = ties.weak > 0;  // A lone cell behind cuts needs no help: a sweep solves it.
    ties.ForEachNeighbour(own, [&](int, int, int other, double) {
      if (!ties.Joins(own, other)) return;
      left_out = false;
      if (other < parent) parent = other;
    });
    parents[own] = left_out || ties.Anchors(own) ? kAnchor : parent;
  }
};

// A back end launches this and the next as WithAtomics.
struct JoinTrees {
  static constexpr bool kHeavy = true;

  Extent extent;
  Ties ties;
  int* parents;
  int first = 0;

  template <typename Atomics>
  HR_PORTABLE void Run(Cell cell) const {
    const int own = first + static_cast<int>(cell.x);
    ties.ForEachNeighbour(own, [&](int, int step, int other, double) {
      if (step > 0 && ties.Joins(own, other)) Forest<Atomics>{parents}.Join(own, other);
    });
  }
};

// Pairs each cell with its root, or with a key past all roots, and counts those in a region.
struct LabelCells {
  using Total = Sums<1>;

  Extent extent;
  int* parents;
  int* keys;
  int* cells;
  int64_t* count;

  template <typename Atomics>
  HR_PORTABLE Total Run(Cell cell) const {
    const auto own = static_cast<int>(cell.x);
    const int root = Forest<Atomics>{parents}.Root(own);
    keys[own] = root == kAnchor ? static_cast<int>(extent.columns) : root;
    cells[own] = own;
    return {{root == kAnchor ? 0.0 : 1.0}};
  }
  HR_PORTABLE void Finish(int64_t /*system*/, Total total) const {
    *count = static_cast<int64_t>(total[0]);
  }
};

template <typename Kernel, typename Atomics>
struct WithAtomics : Kernel {
  HR_PORTABLE auto operator()(Cell cell) const { return this->template Run<Atomics>(cell); }
};

// Marks each place where sorted keys change with that place, and the others with 0.
struct MarkRegionStarts {
  Extent extent;
  const int* keys;
  int* marks;

  HR_PORTABLE void operator()(Cell cell) const {
    marks[cell.x] = cell.x > 0 && keys[cell.x] != keys[cell.x - 1] ? static_cast<int>(cell.x) : 0;
  }
};

// The regions' cells have places, region after region. Each system has a sum for each place, and a
// region's total ends up at its start. The kernels below have a cell for each place.
template <typename T>
struct RegionSums {
  Extent extent;
  int64_t lattice_cells;
  const int* cells;
  const int* starts;
  const T* divisors;  // At the starts.
  T* sums;

  // Where a batch's vector has the cell of this place.
  HR_PORTABLE int64_t InVector(const Cell& place) const {
    return place.system * lattice_cells + cells[place.x];
  }

  // Of the place's region. It is 0 if the divisor is.
  HR_PORTABLE double Quotient(const Cell& place) const {
    const int start = starts[place.x];
    return SafeQuotient(sums[place.flat - place.x + start], divisors[start]);
  }
};

template <typename T>
struct GatherRegions : RegionSums<T> {
  const T* v;  // Null for ones.

  HR_PORTABLE void operator()(Cell place) const {
    this->sums[place.flat] = v == nullptr ? 1 : v[this->InVector(place)];
  }
};

// Gathers `scale` times each cell's ground and cut links.
struct GatherLeaks : RegionSums<float> {
  static constexpr bool kHeavy = true;

  Ties ties;
  double scale;

  HR_PORTABLE void operator()(Cell place) const {
    const int own = cells[place.x];
    double leak = ties.faces.ground[own];
    ties.ForEachNeighbour(own, [&](int, int, int other, double link) {
      if (!ties.Joins(own, other)) leak += link;
    });
    sums[place.x] = static_cast<float>(scale * leak);
  }
};

// One tier of a tree within each region. A parent's children lie `stride` apart, and it is the
// first.
template <typename T>
struct Tier : RegionSums<T> {
  static constexpr int64_t kFanIn = 16;

  int64_t stride;  // A power of two.

  HR_PORTABLE bool IsParent(int64_t place) const {
    return ((place - this->starts[place]) & (kFanIn * stride - 1)) == 0;
  }

  template <typename Visit>
  HR_PORTABLE void ForEachChild(int64_t parent, Visit visit) const {
    const int start = this->starts[parent];
    for (int64_t i = parent;
         i < parent + kFanIn * stride && i < this->extent.columns && this->starts[i] == start;
         i += stride) {
      visit(i);
    }
  }
};

template <typename T>
struct MergeRegionSums : Tier<T> {
  HR_PORTABLE void operator()(Cell place) const {
    if (!this->IsParent(place.x)) return;
    T* const own = this->sums + (place.flat - place.x);
    double sum = 0;
    this->ForEachChild(place.x, [&](int64_t i) { sum += own[i]; });
    own[place.x] = static_cast<T>(sum);
  }
};

// The cells of a singular region vote for their trees, by conductivity. Votes for different trees
// cancel, so a tree with more than half of them wins (Boyer and Moore), and otherwise any may.
struct Election {
  Ties ties;
  const int* roots;  // LabelCells' keys, with `lattice_cells` for none.
  int* leaders;      // These two have an entry for each place.
  float* leads;
  int* parents;
};

struct CountVotes : Tier<double> {
  Election election;

  HR_PORTABLE void operator()(Cell place) const {
    if (!IsParent(place.x)) return;
    auto leader = static_cast<int>(lattice_cells);
    double lead = 0;
    ForEachChild(place.x, [&](int64_t i) {
      const auto& [ties, roots, leaders, leads, parents] = election;
      const int root = stride == 1 ? roots[cells[i]] : leaders[i];
      if (root == lattice_cells) return;
      const double votes = stride == 1 ? ties.conductivity[cells[i]] / ties.top : leads[i];
      if (leader == lattice_cells) leader = root;
      lead += root == leader ? votes : -votes;
      if (lead < 0) leader = root;
      lead = fabs(lead);
    });
    election.leaders[place.x] = leader;
    election.leads[place.x] = static_cast<float>(lead);
  }
};

struct AnchorWinners : RegionSums<double> {
  Election election;

  HR_PORTABLE void operator()(Cell place) const {
    if (starts[place.x] != place.x) return;
    const int winner = election.leaders[place.x];
    if (winner != lattice_cells) election.parents[winner] = kAnchor;
  }
};

// v += sign * its region's quotient.
template <typename T>
struct SpreadQuotients : RegionSums<T> {
  double sign;
  T* v;

  HR_PORTABLE void operator()(Cell place) const {
    v[this->InVector(place)] += static_cast<T>(sign * this->Quotient(place));
  }
};

using RegionKernels =
    KernelList<PlantForest, MarkRegionStarts, GatherRegions<float>, GatherRegions<double>,
               GatherLeaks, MergeRegionSums<float>, MergeRegionSums<double>, CountVotes,
               AnchorWinners, SpreadQuotients<float>, SpreadQuotients<double>>;

}  // namespace headrace::grid
