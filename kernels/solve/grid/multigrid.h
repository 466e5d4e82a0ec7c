// Black-box multigrid in float32: interpolation from the operator, and Galerkin coarse levels.
#pragma once

#include <memory>
#include <vector>

#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/geometry.h"
#include "kernels/solve/grid/regions.h"

namespace headrace::grid {

class Level;

// The levels from a grid down to one cell. Immutable once its set-up has run, and stays where it is
// until then.
class Hierarchy {
 public:
  explicit Hierarchy(const Geometry& geometry) : geometry_(geometry) {}

  // Has `agenda` build the levels below `fine`, a float32 stencil whose memory must outlive this.
  template <typename Stencil>
  void Coarsen(Agenda& agenda, const Stencil& fine);

  // What the levels take.
  static int64_t BytesFor(const Geometry& geometry, bool constant);

  // The levels lose sight of a region that `seals` all but cut off, so each gets a correction of
  // its own: what flows in, over what a rise of 1 would leak. The fine stencil is `scale` times
  // that of the seals. In each `singular` region one level is free, and the others are relative to
  // it.
  void FindSealedRegions(Agenda& agenda, const Ties& seals, double scale,
                         const Regions<double>& singular);

  bool has_sealed_regions() const { return !sealed_.empty(); }
  int64_t bytes() const { return memory_.size() + sealed_.bytes(); }

 private:
  friend class Cycle;

  Geometry geometry_;
  Buffer memory_;
  std::vector<std::shared_ptr<const Level>> levels_;
  Regions<float> sealed_;
  bool has_free_level_ = false;  // Whether a grid of high contrast is singular.
};

// A V-cycle and its vectors, for a batch of systems.
class Cycle {
 public:
  // `hierarchy` must outlive the cycle.
  static absl::StatusOr<Cycle> Make(Stream& stream, const Hierarchy& hierarchy, int64_t systems);

  // The most that Make allocates for each system.
  static int64_t BytesFor(const Geometry& geometry);

  bool has_sealed_regions() const { return hierarchy_->has_sealed_regions(); }
  float* b() const { return vectors_[0].b; }
  const float* x() const { return vectors_[0].x; }

  // Enqueues x = M^-1 b, where M is symmetric and near A.
  void Run(Stream& stream, Systems systems) const;

 private:
  const Hierarchy* hierarchy_ = nullptr;
  Buffer memory_;
  std::vector<LevelVectors> vectors_;
};

}  // namespace headrace::grid
