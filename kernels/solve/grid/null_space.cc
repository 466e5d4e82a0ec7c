#include "kernels/solve/grid/null_space.h"

#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::grid {

void NullSpace::FindRegions(Agenda& agenda, const Ties& ties) {
  regions_.Find(agenda, ties, [](const RegionSums<double>& sizes) {
    return GatherRegions<double>{sizes, nullptr};
  });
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
