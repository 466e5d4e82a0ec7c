#include "kernels/solve/grid/regions.h"

#include "kernels/solve/sparse/primitives.h"

namespace headrace::grid {

template <typename T>
absl::StatusOr<Regions<T>> Regions<T>::Find(Stream& stream, const Ties& ties) {
  const Lattice& lattice = ties.faces.lattice;
  const int64_t count = lattice.cells();
  ASSIGN_OR_RETURN(const Buffer search, stream.AllocatePacked(kSearchBytesPerCell * count));
  ASSIGN_OR_RETURN(const Buffer found, stream.AllocatePacked(sizeof(int64_t)));
  int* const keys = search.as<int>();
  int* const cells = keys + count;
  int* const parents = cells + count;  // And then the sort's spare room.
  stream.Launch(PlantForest{lattice.Cells(), ties, parents});
  stream.Launch(JoinTrees{lattice.Cells(), ties, parents});
  stream.Launch(LabelCells{{.columns = count}, parents, keys, cells, found.as<int64_t>()});
  ASSIGN_OR_RETURN(const auto places, stream.Read<int64_t>(found, 1));

  Regions regions;
  regions.lattice_cells_ = count;
  regions.places_ = places[0];
  if (regions.empty()) return regions;
  ASSIGN_OR_RETURN(regions.memory_, stream.Allocate(kBytesPerCell * regions.places_));
  stream.Launch(SortPairs{count, count + 1, keys, cells, parents});
  stream.Copy(cells, regions.cells(), regions.places_ * int64_t{sizeof(int)});
  stream.Launch(MarkRegionStarts{{.columns = regions.places_}, keys, regions.starts()});
  stream.Launch(RunningMaximum{regions.places_, regions.starts()});
  RETURN_IF_ERROR(stream.Wait());
  return regions;
}

template <typename T>
void Regions<T>::Merge(Stream& stream, const RegionSums<T>& sums) {
  for (int64_t stride = 1; stride < sums.extent.columns; stride *= MergeRegionSums<T>::kFanIn) {
    stream.Launch(MergeRegionSums<T>{sums, stride});
  }
}

template <typename T>
RegionSums<T> Regions<T>::Sum(Stream& stream, int64_t systems, const T* v, T* room) const {
  const RegionSums<T> sums = Into(systems, room);
  stream.Launch(GatherRegions<T>{sums, v});
  Merge(stream, sums);
  return sums;
}

template class Regions<float>;
template class Regions<double>;

}  // namespace headrace::grid
