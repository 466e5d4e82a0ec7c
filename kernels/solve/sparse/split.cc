#include "kernels/solve/sparse/split.h"

#include "kernels/solve/sparse/colouring.h"

namespace headrace {
namespace {

// Sorts the rows by group, and within it by length.
absl::Status OrderRows(Stream& stream, const Csr& csr, const int32_t* groups, Split& split) {
  const int32_t count = split.matrix.groups;
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const keys, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const spare, scratch.Add<int32_t>(stream, int64_t{2} * csr.size));
  ASSIGN_OR_RETURN(auto* const order, split.memory.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const starts, split.memory.Add<int32_t>(stream, count + 1));
  stream.Launch(CountUp{csr.each_row(), order});
  stream.Launch(ClassifyRows{csr.each_row(), csr, keys});
  stream.Launch(SortPairs{csr.size, kLengthClasses, keys, order, spare});
  stream.Launch(LookUp{csr.each_row(), groups, order, keys});
  stream.Launch(SortPairs{csr.size, count, keys, order, spare});
  stream.Launch(FindStarts{{.columns = count + 1}, keys, csr.size, starts});
  split.order = order;
  split.matrix.group_starts = starts;
  return absl::OkStatus();
}

absl::Status MoveEntries(Stream& stream, const CanonicalMatrix& canonical,
                         const int32_t* lower_before, Split& split) {
  const Csr& csr = canonical.csr;
  const int64_t lengths = int64_t{2} * csr.size;
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const places, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const diagonal, split.memory.Add<double>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const offsets, split.memory.Add<int32_t>(stream, lengths + 1));
  stream.Zero(offsets + lengths, sizeof(int32_t));
  stream.Launch(
      PlaceRows{csr.each_row(), csr, split.order, lower_before, places, diagonal, offsets});
  stream.Launch(PrefixSums{lengths + 1, offsets});

  PlaceEntries move = {csr.each_entry(), csr, lower_before, places, offsets};
  ASSIGN_OR_RETURN(move.columns, split.memory.Add<int32_t>(stream, csr.entries));
  if (canonical.fits_float32) {
    ASSIGN_OR_RETURN(move.narrow_values, split.memory.Add<float>(stream, csr.entries));
  } else {
    ASSIGN_OR_RETURN(move.values, split.memory.Add<double>(stream, csr.entries));
  }
  stream.Launch(move);

  SplitMatrix& matrix = split.matrix;
  matrix.diagonal = diagonal;
  matrix.lower = offsets;
  matrix.upper = offsets + csr.size;
  matrix.columns = move.columns;
  matrix.values = move.values;
  matrix.narrow_values = move.narrow_values;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Split> SplitByGroups(Stream& stream, const CanonicalMatrix& canonical,
                                    bool symmetric_pattern, Ordering ordering) {
  const Csr& csr = canonical.csr;
  Split split = {.matrix = {.size = csr.size}};
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const groups, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(split.matrix.groups,
                   ColourRows(stream, csr, symmetric_pattern, ordering, groups));

  ASSIGN_OR_RETURN(auto* const lower_before, scratch.Add<int32_t>(stream, csr.entries + 1));
  stream.Launch(FlagLower{{.columns = csr.entries + 1}, csr, groups, lower_before});
  stream.Launch(PrefixSums{csr.entries + 1, lower_before});
  RETURN_IF_ERROR(OrderRows(stream, csr, groups, split));
  RETURN_IF_ERROR(MoveEntries(stream, canonical, lower_before, split));
  RETURN_IF_ERROR(stream.Wait());
  return split;
}

}  // namespace headrace
