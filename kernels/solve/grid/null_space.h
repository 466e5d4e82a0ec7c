// The regions of a grid that nothing anchors. A constant over any of them solves A x = 0.
#pragma once

#include "kernels/solve/grid/regions.h"

namespace headrace::grid {

class NullSpace {
 public:
  // It is empty until one of these is called.
  void SetWhole(const Lattice& lattice) { whole_cells_ = lattice.cells(); }
  void FindRegions(Agenda& agenda, const Ties& ties);

  bool empty() const { return whole_cells_ == 0 && regions_.empty(); }
  int64_t bytes() const { return regions_.bytes(); }
  const Regions<double>& regions() const { return regions_; }  // None after SetWhole.

  // See Operator::RemoveNullSpace. For each system it takes a float64, or one for each cell of the
  // regions.
  absl::Status Remove(Stream& stream, Systems systems, double* v, bool counts) const;

 private:
  int64_t whole_cells_ = 0;
  Regions<double> regions_;  // Whose divisors are their sizes.
};

}  // namespace headrace::grid
