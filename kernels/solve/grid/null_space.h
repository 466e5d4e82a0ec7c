// The regions of a grid that nothing anchors. A constant over any of them solves A x = 0.
#pragma once

#include <span>

#include "kernels/solve/grid/lattice.h"
#include "kernels/solve/operator.h"

namespace headrace::grid {

class NullSpace {
 public:
  // For each cell, the most that a null space of regions holds, and that Remove takes per system.
  static constexpr int64_t kTableBytes = 20;
  static constexpr int64_t kSumBytes = 8;

  // No region.
  NullSpace() = default;

  static NullSpace Whole(const Lattice& lattice);

  // Finds the regions from each cell's Tie bits.
  static absl::StatusOr<NullSpace> OfRegions(Stream& stream, const Lattice& lattice,
                                             std::span<const uint8_t> ties);

  bool empty() const { return !whole_ && spans_.size() == 0; }
  int64_t bytes() const { return spans_.size(); }

  // See Operator::RemoveNullSpace.
  absl::Status Remove(Stream& stream, Systems systems, double* v, bool counts) const;

 private:
  int64_t cells_ = 0;
  bool whole_ = false;
  Buffer spans_;
  int64_t most_spans_ = 0;  // In one region.
};

}  // namespace headrace::grid
