#include "kernels/solve/grid/null_space.h"

#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::grid {

NullSpace NullSpace::Whole(const Lattice& lattice) {
  NullSpace null_space;
  null_space.whole_cells_ = lattice.cells();
  return null_space;
}

absl::StatusOr<NullSpace> NullSpace::OfRegions(Stream& stream, const Ties& ties) {
  NullSpace null_space;
  ASSIGN_OR_RETURN(null_space.regions_, Regions<double>::Find(stream, ties));
  const RegionSums<double> sizes = null_space.regions_.Divisors();
  stream.Launch(GatherRegions<double>{sizes, nullptr});
  Regions<double>::Merge(stream, sizes);
  return null_space;
}

absl::Status NullSpace::Remove(Stream& stream, Systems systems, double* v, bool counts) const {
  const int64_t sums_each = regions_.empty() ? 1 : regions_.places();
  ASSIGN_OR_RETURN(const Buffer room,
                   stream.AllocatePacked(systems.count * sums_each * sizeof(double)));
  if (regions_.empty()) {
    const Extent extent = {.systems = systems.count, .columns = whole_cells_};
    stream.Launch(
        MeasureWholeMean{extent, counts ? systems.states : nullptr, v, room.as<double>()});
    stream.Launch(SubtractWholeMean{extent, room.as<double>(), v});
    return absl::OkStatus();
  }
  const RegionSums<double> sums = regions_.Sum(stream, systems.count, v, room.as<double>());
  if (counts) stream.Launch(MeasureRegionMeans{sums, systems.states});
  stream.Launch(SpreadQuotients<double>{sums, -1, v});
  return absl::OkStatus();
}

}  // namespace headrace::grid
