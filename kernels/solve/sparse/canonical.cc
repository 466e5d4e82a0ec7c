#include "kernels/solve/sparse/canonical.h"

#include <utility>

namespace headrace {
namespace {

// A matrix's arrays, not yet checked.
struct Given {
  int32_t size;
  int32_t entries;
  IndexView offsets;
  IndexView columns;
  FieldView values;
};

struct Findings {
  First bad_offset;
  InspectEntries::Total entries;
};

absl::StatusOr<int64_t> ReadIndex(Stream& stream, const IndexView& indices, int64_t i) {
  if (indices.wide) return ReadOne(stream, static_cast<const int64_t*>(indices.data) + i);
  return ReadOne(stream, static_cast<const int32_t*>(indices.data) + i);
}

absl::Status Explain(Stream& stream, const Given& given, const Csr& csr, const Findings& findings) {
  if (const First bad = findings.bad_offset; bad.found()) {
    ASSIGN_OR_RETURN(const int64_t offset, ReadIndex(stream, given.offsets, bad.position()));
    return Invalid("row_offsets[", bad.position(), "] is ", offset,
                   "; expected offsets that start at 0, never fall and end at ", given.entries,
                   ", the number of entries");
  }
  const First bad_column = findings.entries.bad_column;
  const First bad = bad_column.found() ? bad_column : findings.entries.not_finite;
  if (!bad.found()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int32_t row, ReadOne(stream, csr.rows + bad.position()));
  ASSIGN_OR_RETURN(const int64_t column, ReadIndex(stream, given.columns, bad.position()));
  if (bad_column.found()) {
    return Invalid("column_indices[", bad.position(), "] is ", column, ", in row ", row,
                   "; expected 0 to ", given.size - 1);
  }
  return Invalid("the matrix holds a NaN or an infinity in row ", row, ", column ", column,
                 "; expected finite values");
}

// Fills in `matrix`, which is valid but canonical only if this returns true.
absl::StatusOr<bool> Inspect(Stream& stream, const Given& given, CanonicalMatrix& matrix) {
  Arrays& memory = matrix.memory;
  ASSIGN_OR_RETURN(auto* const offsets, memory.Add<int32_t>(stream, given.size + 1));
  ASSIGN_OR_RETURN(auto* const rows, memory.Add<int32_t>(stream, given.entries));
  ASSIGN_OR_RETURN(auto* const diagonal, memory.Add<double>(stream, given.size));
  ASSIGN_OR_RETURN(auto* const found, memory.Add<Findings>(stream, 1));
  int32_t* narrowed = nullptr;
  if (given.columns.wide) {
    ASSIGN_OR_RETURN(narrowed, memory.Add<int32_t>(stream, given.entries));
  }
  const auto* columns =
      given.columns.wide ? narrowed : static_cast<const int32_t*>(given.columns.data);
  matrix.csr = {given.size, given.entries, offsets, columns, rows, given.values, diagonal};

  stream.Zero(rows, given.entries * int64_t{sizeof(int32_t)});
  stream.Zero(diagonal, given.size * int64_t{sizeof(double)});
  stream.Zero(found, sizeof(Findings));
  stream.Launch(InspectOffsets{{.columns = given.size + 1},
                               given.offsets,
                               given.entries,
                               offsets,
                               rows,
                               &found->bad_offset});
  stream.Launch(RunningMaximum{given.entries, rows});
  stream.Launch(InspectEntries{matrix.csr.each_entry(), given.size, given.columns, given.values,
                               rows, narrowed, diagonal, &found->entries});
  ASSIGN_OR_RETURN(const Findings findings, ReadOne(stream, found));
  RETURN_IF_ERROR(Explain(stream, given, matrix.csr, findings));
  matrix.fits_float32 = !findings.entries.beyond_float32.found();
  matrix.largest_entry = findings.entries.largest;
  return !findings.entries.untidy.found();
}

// Writes the entries' positions, by row and then by column, to `order`, and their rows to `keys`.
absl::Status SortEntries(Stream& stream, const Csr& csr, int32_t* order, int32_t* keys) {
  Arrays memory;
  ASSIGN_OR_RETURN(auto* const spare, memory.Add<int32_t>(stream, int64_t{2} * csr.entries));
  const SortPairs sort = {csr.entries, csr.size, keys, order, spare};
  stream.Launch(CountUp{csr.each_entry(), order});
  stream.Copy(csr.columns, keys, csr.entries * int64_t{sizeof(int32_t)});
  stream.Launch(sort);
  stream.Launch(LookUp{csr.each_entry(), csr.rows, order, keys});
  stream.Launch(sort);
  return stream.Wait();
}

// Sorts the rows, adds up duplicates and drops zeros, into `memory`. Reads no offsets.
absl::StatusOr<Given> Tidy(Stream& stream, const Csr& csr, Arrays& memory) {
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const order, scratch.Add<int32_t>(stream, csr.entries));
  ASSIGN_OR_RETURN(auto* const rows, scratch.Add<int32_t>(stream, csr.entries));
  RETURN_IF_ERROR(SortEntries(stream, csr, order, rows));
  const SortedEntries sorted = {csr, order, rows};
  ASSIGN_OR_RETURN(auto* const places, scratch.Add<int32_t>(stream, csr.entries + 1));
  stream.Launch(FlagSurvivors{{.columns = csr.entries + 1}, sorted, places});
  stream.Launch(PrefixSums{csr.entries + 1, places});
  ASSIGN_OR_RETURN(const int32_t entries, ReadOne(stream, places + csr.entries));

  ASSIGN_OR_RETURN(auto* const offsets, memory.Add<int32_t>(stream, csr.size + 1));
  ASSIGN_OR_RETURN(auto* const columns, memory.Add<int32_t>(stream, entries));
  ASSIGN_OR_RETURN(auto* const values, memory.Add<double>(stream, entries));
  stream.Launch(FindStarts{{.columns = csr.size + 1}, rows, csr.entries, offsets});
  stream.Launch(LookUp{{.columns = csr.size + 1}, places, offsets, offsets});
  stream.Launch(PackSurvivors{csr.each_entry(), sorted, places, columns, values});
  RETURN_IF_ERROR(stream.Wait());
  return Given{csr.size, entries, {offsets}, {columns}, {values}};
}

absl::Status MakeTidy(Stream& stream, CanonicalMatrix& matrix) {
  Arrays memory;
  ASSIGN_OR_RETURN(const Given tidy, Tidy(stream, matrix.csr, memory));
  matrix.memory = std::move(memory);
  return Inspect(stream, tidy, matrix).status();
}

Given GivenBy(const MatrixOptions& options, std::span<const Buffer> inputs) {
  const auto indices = [&](const Field& field) {
    return IndexView{inputs[field.input].data(), field.array->dtype() == DType::kInt64};
  };
  return {static_cast<int32_t>(options.rows),
          static_cast<int32_t>(options.values.array->elements()), indices(options.row_offsets),
          indices(options.column_indices), options.values.View(inputs)};
}

}  // namespace

absl::StatusOr<CanonicalMatrix> MakeCanonical(Stream& stream, const MatrixOptions& options,
                                              std::span<const Buffer> inputs) {
  CanonicalMatrix matrix;
  ASSIGN_OR_RETURN(const bool canonical, Inspect(stream, GivenBy(options, inputs), matrix));
  if (!canonical) RETURN_IF_ERROR(MakeTidy(stream, matrix));
  return matrix;
}

absl::StatusOr<CanonicalMatrix> MakeTransposed(Stream& stream, const MatrixOptions& options,
                                               std::span<const Buffer> inputs) {
  CanonicalMatrix matrix;
  RETURN_IF_ERROR(Inspect(stream, GivenBy(options, inputs), matrix).status());
  std::swap(matrix.csr.rows, matrix.csr.columns);
  RETURN_IF_ERROR(MakeTidy(stream, matrix));
  return matrix;
}

}  // namespace headrace
