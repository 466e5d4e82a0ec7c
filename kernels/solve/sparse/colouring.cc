#include "kernels/solve/sparse/colouring.h"

#include <algorithm>

namespace headrace {
namespace {

absl::StatusOr<Pattern> Transpose(Stream& stream, const Csr& csr, Arrays& memory) {
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const offsets, memory.Add<int32_t>(stream, csr.size + 1));
  ASSIGN_OR_RETURN(auto* const rows, memory.Add<int32_t>(stream, csr.entries));
  ASSIGN_OR_RETURN(auto* const keys, scratch.Add<int32_t>(stream, csr.entries));
  ASSIGN_OR_RETURN(auto* const spare, scratch.Add<int32_t>(stream, int64_t{2} * csr.entries));
  stream.Copy(csr.rows, rows, csr.entries * int64_t{sizeof(int32_t)});
  stream.Copy(csr.columns, keys, csr.entries * int64_t{sizeof(int32_t)});
  stream.Launch(SortPairs{csr.entries, csr.size, keys, rows, spare});
  stream.Launch(FindStarts{{.columns = csr.size + 1}, keys, csr.entries, offsets});
  RETURN_IF_ERROR(stream.Wait());  // Which lets the scratch go.
  return Pattern{offsets, rows};
}

}  // namespace

absl::StatusOr<Colouring> Colouring::Start(Stream& stream, const Csr& csr, bool symmetric_pattern,
                                           Ordering ordering) {
  // Turns in row order find the few, regular colours of a mesh, which is no deeper than this. A
  // longer chain of rows would be coloured one by one, so its turns are scrambled instead.
  const auto mesh_depth = static_cast<int32_t>(256 + 4 * std::sqrt(csr.size));
  Colouring colouring;
  Arrays& scratch = colouring.scratch_;
  AssignGroups& assign = colouring.assign_;
  assign = {.graph = {csr.size, 1, {{csr.offsets, csr.columns}}},
            .ordering = ordering,
            .deepest = ordering == Ordering::kNatural ? INT32_MAX : mesh_depth,
            .left = csr.size};
  if (!symmetric_pattern) {
    ASSIGN_OR_RETURN(assign.graph.patterns[1], Transpose(stream, csr, scratch));
    assign.graph.halves = 2;
  }
  ASSIGN_OR_RETURN(assign.groups, colouring.memory_.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(assign.depths, scratch.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(assign.notes,
                   scratch.Add<int32_t>(stream, int64_t{2} * csr.size + AssignGroups::kSpareNotes));
  ASSIGN_OR_RETURN(assign.result, scratch.Add<AssignGroups::Result>(stream, 1));
  return colouring;
}

absl::Status Colouring::Advance(Stream& stream) {
  stream.Zero(assign_.result, sizeof(AssignGroups::Result));
  stream.Launch(assign_);
  ASSIGN_OR_RETURN(const AssignGroups::Result result, ReadOne(stream, assign_.result));
  if (result.too_deep != 0) {
    assign_.graph.scrambled = true;
    assign_.deepest = INT32_MAX;
    assign_.left = assign_.graph.size;
    count_ = 0;
    return absl::OkStatus();
  }
  count_ = std::max(count_, result.last_group + 1);
  assign_.left = result.left;
  if (done()) scratch_ = Arrays();
  return absl::OkStatus();
}

}  // namespace headrace
