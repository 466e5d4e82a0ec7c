// The connected regions of a grid that nothing anchors, found and kept on the device.
#pragma once

#include <concepts>

#include "kernels/solve/grid/agenda.h"
#include "kernels/solve/grid/region_kernels.h"

namespace headrace::grid {

// Each region has a divisor. Sums are in an order that depends only on the grid.
template <typename T>
class Regions {
 public:
  // For each cell of the grid, the most that regions hold, and that Find takes beside it.
  static constexpr int64_t kBytesPerCell = 2 * sizeof(int) + sizeof(T);
  static constexpr int64_t kSearchBytesPerCell = 4 * sizeof(int);

  // Has `agenda` find them, which needs this to stay where it is. There are none until then.
  // `gather(sums)` is to make the kernel that gathers each cell's share of the divisor.
  // Within each `singular` region, the main one counts as anchored.
  template <typename Gather>
  void Find(Agenda& agenda, const Ties& ties, Gather gather,
            const Regions<double>* singular = nullptr) {
    agenda.Add(
        0, [=, this, &agenda](Stream& stream) { return Search(stream, agenda, ties, singular); });
    agenda.Add(kTiesWork * ties.faces.lattice.cells(), [=, this](Stream& stream) {
      stream.Launch(gather(Into(1, divisors())));
      Merge(stream, Into(1, divisors()));
      return absl::OkStatus();
    });
  }

  bool empty() const { return places_ == 0; }
  int64_t places() const { return places_; }
  int64_t bytes() const { return memory_.size(); }

  // Adds up each system of `v` over each region. `room` has places() for each system.
  RegionSums<T> Sum(Stream& stream, int64_t systems, const T* v, T* room) const;

  // Anchors one tree in each region.
  void Hold(Stream& stream, const Election& election) const
    requires std::same_as<T, double>;

 private:
  static constexpr double kTiesWork = 200;  // Of a step of the search, for each cell.

  absl::Status Search(Stream& stream, Agenda& agenda, const Ties& ties,
                      const Regions<double>* singular);

  // Turns what was gathered at each place into each region's total.
  static void Merge(Stream& stream, const RegionSums<T>& sums);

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
