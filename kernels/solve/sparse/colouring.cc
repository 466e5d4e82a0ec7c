#include "kernels/solve/sparse/colouring.h"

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
  return Pattern{offsets, rows};
}

}  // namespace

absl::StatusOr<int32_t> ColourRows(Stream& stream, const Csr& csr, bool symmetric_pattern,
                                   Ordering ordering, int32_t* groups) {
  Arrays memory;
  AssignGroups assign = {
      .graph = {csr.size, 1, {{csr.offsets, csr.columns}}}, .ordering = ordering, .groups = groups};
  if (!symmetric_pattern) {
    ASSIGN_OR_RETURN(assign.graph.patterns[1], Transpose(stream, csr, memory));
    assign.graph.halves = 2;
  }
  ASSIGN_OR_RETURN(assign.depths, memory.Add<int32_t>(stream, csr.size));
  ASSIGN_OR_RETURN(assign.result, memory.Add<AssignGroups::Result>(stream, 1));
  const auto run = [&](int32_t deepest) {
    assign.deepest = deepest;
    stream.Zero(assign.result, sizeof(AssignGroups::Result));
    stream.Launch(assign);
    return ReadOne(stream, assign.result);
  };

  // Turns in row order find the few, regular colours of a mesh, which is no deeper than this. A
  // longer chain of rows would be coloured one by one, so its turns are scrambled instead.
  const auto mesh_depth = static_cast<int32_t>(256 + 4 * std::sqrt(csr.size));
  ASSIGN_OR_RETURN(auto result, run(ordering == Ordering::kNatural ? INT32_MAX : mesh_depth));
  if (result.too_deep != 0) {
    assign.graph.scrambled = true;
    ASSIGN_OR_RETURN(result, run(INT32_MAX));
  }
  return result.last_group + 1;
}

}  // namespace headrace
