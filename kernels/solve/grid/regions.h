// The connected regions of a grid that nothing anchors, found and kept on the device.
#pragma once

#include "kernels/solve/grid/region_kernels.h"

namespace headrace::grid {

// Each region has a divisor. Sums are in an order that depends only on the grid.
template <typename T>
class Regions {
 public:
  // For each cell of the grid, the most that regions hold, and that Find takes beside it.
  static constexpr int64_t kBytesPerCell = 2 * sizeof(int) + sizeof(T);
  static constexpr int64_t kSearchBytesPerCell = 4 * sizeof(int);

  // None.
  Regions() = default;

  // Waits for the stream. The divisors are for the caller to gather into Divisors() and Merge.
  static absl::StatusOr<Regions> Find(Stream& stream, const Ties& ties);

  bool empty() const { return places_ == 0; }
  int64_t places() const { return places_; }
  int64_t bytes() const { return memory_.size(); }

  RegionSums<T> Divisors() const { return Into(1, divisors()); }

  // Turns what was gathered at each place into each region's total.
  static void Merge(Stream& stream, const RegionSums<T>& sums);

  // Adds up each system of `v` over each region. `room` has places() for each system.
  RegionSums<T> Sum(Stream& stream, int64_t systems, const T* v, T* room) const;

 private:
  T* divisors() const { return memory_.as<T>(); }
  int* cells() const { return reinterpret_cast<int*>(divisors() + places_); }
  int* starts() const { return cells() + places_; }

  RegionSums<T> Into(int64_t systems, T* room) const {
    return {{.systems = systems, .columns = places_},
            lattice_cells_,
            cells(),
            starts(),
            divisors(),
            room};
  }

  int64_t lattice_cells_ = 0;
  int64_t places_ = 0;
  Buffer memory_;
};

}  // namespace headrace::grid
