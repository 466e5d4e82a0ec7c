#include "kernels/solve/sparse/split.h"

#include <optional>

namespace headrace {
namespace {

struct RowGroups {
  const int32_t* of_row;
  int32_t count;
};

// For each entry and the end, how many entries before it are in L.
absl::StatusOr<const int32_t*> CountLower(Stream& stream, const Csr& csr, const int32_t* ranks,
                                          Arrays& memory) {
  ASSIGN_OR_RETURN(auto* const lower_before, memory.Add<int32_t>(stream, csr.entries + 1));
  stream.Launch(FlagLower{{.columns = csr.entries + 1}, csr, ranks, lower_before});
  stream.Launch(PrefixSums{csr.entries + 1, lower_before});
  return lower_before;
}

// Sorts `order` by group, and within it by length.
absl::Status OrderRows(Stream& stream, const Csr& csr, const RowGroups& groups,
                       const int32_t* lower_before, int32_t* order, Split& split) {
  const int32_t count = groups.count;
  const bool exact = stream.device().registry().Find<RowsByThread>() != nullptr;
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const keys, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const spare, scratch.Add<int32_t>(stream, int64_t{2} * csr.size));
  ASSIGN_OR_RETURN(auto* const starts, split.memory.Add<int32_t>(stream, count + 1));
  const ClassifyRows classify = {csr.each_row(), csr, lower_before, exact, keys};
  stream.Launch(classify);
  stream.Launch(SortPairs{csr.size, classify.key_limit(), keys, order, spare});
  stream.Launch(LookUp{csr.each_row(), groups.of_row, order, keys});
  stream.Launch(SortPairs{csr.size, count, keys, order, spare});
  stream.Launch(FindStarts{{.columns = count + 1}, keys, csr.size, starts});
  split.matrix.groups = count;
  split.matrix.group_starts = starts;
  return stream.Wait();  // Which lets the scratch go.
}

absl::Status MoveEntries(Stream& stream, const CanonicalMatrix& canonical,
                         const int32_t* lower_before, Split& split) {
  const Csr& csr = canonical.csr;
  const PartSlots slots = {csr.size, split.matrix.serial()};
  const int64_t lengths = int64_t{2} * csr.size;
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const places, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const diagonal, split.memory.Add<double>(stream, csr.size));
  ASSIGN_OR_RETURN(auto* const offsets, split.memory.Add<int32_t>(stream, lengths + 1));
  stream.Zero(offsets + lengths, sizeof(int32_t));
  stream.Launch(
      PlaceRows{csr.each_row(), csr, split.order, lower_before, places, diagonal, slots, offsets});
  stream.Launch(PrefixSums{lengths + 1, offsets});

  PlaceEntries move = {csr.each_entry(), csr, lower_before, places, slots, offsets};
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
  matrix.upper = offsets + slots.Upper(0);
  matrix.columns = move.columns;
  matrix.values = move.values;
  matrix.narrow_values = move.narrow_values;
  return stream.Wait();
}

// Without groups, the result is serial.
absl::StatusOr<Split> SplitRows(Stream& stream, const CanonicalMatrix& canonical,
                                std::optional<RowGroups> groups) {
  const Csr& csr = canonical.csr;
  Split split = {.matrix = {.size = csr.size, .groups = 1}};
  ASSIGN_OR_RETURN(auto* const order, split.memory.Add<int32_t>(stream, csr.size));
  split.order = order;
  stream.Launch(CountUp{csr.each_row(), order});
  Arrays scratch;
  ASSIGN_OR_RETURN(const int32_t* lower_before,
                   CountLower(stream, csr, groups.has_value() ? groups->of_row : order, scratch));
  if (groups.has_value()) {
    RETURN_IF_ERROR(OrderRows(stream, csr, *groups, lower_before, order, split));
  }
  RETURN_IF_ERROR(MoveEntries(stream, canonical, lower_before, split));
  return split;
}

}  // namespace

absl::Status Split::LayOut(Stream& stream) {
  const auto* lay_out = stream.device().registry().Find<LayOutMatrix>();
  if (lay_out == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(layout, (*lay_out)(stream, matrix));
  matrix.layout = layout.tables.get();
  return absl::OkStatus();
}

absl::StatusOr<Split> SplitByGroups(Stream& stream, const CanonicalMatrix& canonical,
                                    const Colouring& colouring) {
  const auto* by_thread = stream.device().registry().Find<RowsByThread>();
  if (by_thread != nullptr && colouring.ordering() == Ordering::kNatural &&
      canonical.csr.size < by_thread->least_level_rows * colouring.count()) {
    return SplitRows(stream, canonical, std::nullopt);
  }
  return SplitRows(stream, canonical, RowGroups{colouring.groups(), colouring.count()});
}

absl::StatusOr<Split> SplitForProducts(Stream& stream, const CanonicalMatrix& canonical) {
  if (stream.device().registry().Find<RowsByThread>() != nullptr) {
    return SplitRows(stream, canonical, std::nullopt);
  }
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const zeros, scratch.Add<int32_t>(stream, canonical.csr.size));
  stream.Zero(zeros, scratch.bytes());
  return SplitRows(stream, canonical, RowGroups{zeros, 1});
}

absl::StatusOr<Split> SplitLike(Stream& stream, const CanonicalMatrix& canonical,
                                const Split& like) {
  const SplitMatrix& rows = like.matrix;
  Split split = {.matrix = {rows.size, rows.groups, rows.group_starts}, .order = like.order};
  Arrays scratch;
  // A product reads both parts, so any ranks will do.
  ASSIGN_OR_RETURN(const int32_t* lower_before,
                   CountLower(stream, canonical.csr, like.order, scratch));
  RETURN_IF_ERROR(MoveEntries(stream, canonical, lower_before, split));
  return split;
}

}  // namespace headrace
