#include "kernels/solve/grid/regions.h"

#include "kernels/solve/sparse/primitives.h"

namespace headrace::grid {

template <typename T>
absl::Status Regions<T>::Search(Stream& stream, Agenda& agenda, const Ties& ties,
                                const Regions<double>* singular) {
  lattice_cells_ = ties.faces.lattice.cells();
  const Extent all = {.columns = lattice_cells_};
  ASSIGN_OR_RETURN(const Buffer search, stream.AllocatePacked(kSearchBytesPerCell * all.columns));
  ASSIGN_OR_RETURN(const Buffer found, stream.AllocatePacked(sizeof(int64_t)));
  int* const keys = search.as<int>();
  int* const order = keys + all.columns;
  int* const parents = order + all.columns;  // And then the sort's spare room.
  agenda.LaunchInParts(kTiesWork, PlantForest{all, ties, parents});
  agenda.LaunchInParts(kTiesWork, JoinTrees{all, ties, parents});
  const LabelCells label = {all, parents, keys, order, found.as<int64_t>()};
  agenda.Launch(kTiesWork, label);
  if (singular != nullptr && !singular->empty()) {
    const Election election = {ties, keys, order, reinterpret_cast<float*>(parents + all.columns),
                               parents};
    agenda.Add(kTiesWork * static_cast<double>(singular->places()), [=](Stream& stream) {
      singular->Hold(stream, election);
      return absl::OkStatus();
    });
    agenda.Launch(kTiesWork, label);
  }
  agenda.Add(kTiesWork * static_cast<double>(all.columns),
             [=, this, held = search](Stream& stream) -> absl::Status {
               ASSIGN_OR_RETURN(const auto places, stream.Read<int64_t>(found, 1));
               places_ = places[0];
               if (empty()) return absl::OkStatus();
               ASSIGN_OR_RETURN(memory_, stream.Allocate(kBytesPerCell * places_));
               stream.Launch(SortPairs{all.columns, all.columns + 1, keys, order, parents});
               stream.Copy(order, cells(), places_ * int64_t{sizeof(int)});
               stream.Launch(MarkRegionStarts{{.columns = places_}, keys, starts()});
               stream.Launch(RunningMaximum{places_, starts()});
               return stream.Wait();
             });
  return absl::OkStatus();
}

template <typename T>
void Regions<T>::Merge(Stream& stream, const RegionSums<T>& sums) {
  for (int64_t stride = 1; stride < sums.extent.columns; stride *= Tier<T>::kFanIn) {
    stream.Launch(MergeRegionSums<T>{{sums, stride}});
  }
}

template <typename T>
RegionSums<T> Regions<T>::Sum(Stream& stream, int64_t systems, const T* v, T* room) const {
  const RegionSums<T> sums = Into(systems, room);
  stream.Launch(GatherRegions<T>{sums, v});
  Merge(stream, sums);
  return sums;
}

template <typename T>
void Regions<T>::Hold(Stream& stream, const Election& election) const
  requires std::same_as<T, double>
{
  const RegionSums<T> regions = Into(1, nullptr);
  int64_t stride = 1;
  do {
    stream.Launch(CountVotes{{regions, stride}, election});
    stride *= Tier<T>::kFanIn;
  } while (stride < places_);
  stream.Launch(AnchorWinners{regions, election});
}

template class Regions<float>;
template class Regions<double>;

}  // namespace headrace::grid
