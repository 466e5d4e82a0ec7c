// From the arrays that a caller sent to a matrix that kernels can trust.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/solve/sparse/matrix.h"
#include "kernels/solve/sparse/primitives.h"

namespace headrace {

// Which columns each row has.
struct Pattern {
  const int32_t* offsets;
  const int32_t* columns;
};

// Compressed sparse rows, with each entry's row beside its column.
struct Csr {
  int32_t size;
  int32_t entries;
  const int32_t* offsets;
  const int32_t* columns;
  const int32_t* rows;
  FieldView values;
  const double* diagonal;

  // How many entries a row of a canonical matrix has beside the diagonal.
  HR_PORTABLE int32_t Links(int64_t row) const {
    return offsets[row + 1] - offsets[row] - (diagonal[row] != 0 ? 1 : 0);
  }

  HR_PORTABLE Extent each_row() const { return {.columns = size}; }
  HR_PORTABLE Extent each_entry() const { return {.columns = entries}; }
};

// Finite, with columns in rising order and neither duplicates nor zeros.
struct CanonicalMatrix {
  Csr csr;
  bool fits_float32;     // Whether that type holds every entry off the diagonal exactly.
  double largest_entry;  // In magnitude.
  Arrays memory;
};

// Waits for the stream. The result may point into `inputs`.
absl::StatusOr<CanonicalMatrix> MakeCanonical(Stream& stream, const MatrixOptions& options,
                                              std::span<const Buffer> inputs);

// The same for the transpose.
absl::StatusOr<CanonicalMatrix> MakeTransposed(Stream& stream, const MatrixOptions& options,
                                               std::span<const Buffer> inputs);

// An array of int32 or int64.
struct IndexView {
  const void* data;
  bool wide;

  HR_PORTABLE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

// Checks each offset, narrows it, and writes each row's number at its first entry.
struct InspectOffsets {
  using Total = First;

  Extent extent;
  IndexView given;
  int64_t entries;
  int32_t* offsets;
  int32_t* rows;
  First* bad;

  HR_PORTABLE First operator()(Cell cell) const {
    const int64_t offset = given[cell.x];
    offsets[cell.x] = static_cast<int32_t>(offset);
    const int64_t before = cell.x == 0 ? 0 : given[cell.x - 1];
    const int64_t least = cell.x + 1 == extent.columns ? entries : before;
    const int64_t most = cell.x == 0 ? 0 : entries;
    if (0 <= before && before < offset && offset <= most) {
      rows[before] = static_cast<int32_t>(cell.x - 1);
    }
    return First::If(offset < least || offset > most, cell.x);
  }
  HR_PORTABLE void Finish(int64_t /*system*/, First first) const { *bad = first; }
};

// Checks each entry, narrows its column if `columns` is not null, and picks out the diagonal.
struct InspectEntries {
  struct Total {
    First bad_column;
    First not_finite;
    First untidy;
    First beyond_float32;
    double largest;

    HR_PORTABLE friend Total operator+(const Total& a, const Total& b) {
      return {a.bad_column + b.bad_column, a.not_finite + b.not_finite, a.untidy + b.untidy,
              a.beyond_float32 + b.beyond_float32, a.largest > b.largest ? a.largest : b.largest};
    }
  };

  Extent extent;
  int64_t size;
  IndexView given;
  FieldView values;
  const int32_t* rows;
  int32_t* columns;
  double* diagonal;
  Total* findings;

  HR_PORTABLE Total operator()(Cell cell) const {
    const int64_t i = cell.x;
    const int64_t column = given[i];
    const double value = values[i];
    if (columns != nullptr) columns[i] = static_cast<int32_t>(column);
    if (column == rows[i]) diagonal[column] = value;
    const bool out_of_order = i > 0 && rows[i - 1] == rows[i] && given[i - 1] >= column;
    const bool fits = fabs(value) <= FLT_MAX && static_cast<float>(value) == value;
    return {First::If(column < 0 || column >= size, i), First::If(!(fabs(value) <= DBL_MAX), i),
            First::If(out_of_order || value == 0, i), First::If(!fits && column != rows[i], i),
            fabs(value)};
  }
  HR_PORTABLE void Finish(int64_t /*system*/, const Total& total) const { *findings = total; }
};

// A matrix's entries, taken by row and then by column.
struct SortedEntries {
  Csr csr;
  const int32_t* order;
  const int32_t* rows;  // In that order.

  HR_PORTABLE bool Repeats(int64_t i) const {
    return i > 0 && i < csr.entries && rows[i] == rows[i - 1] &&
           csr.columns[order[i]] == csr.columns[order[i - 1]];
  }

  // The sum of a run of duplicates at its first entry, and 0 at the others.
  HR_PORTABLE double Sum(int64_t i) const {
    if (Repeats(i)) return 0;
    double sum = csr.values[order[i]];
    while (Repeats(++i)) sum += csr.values[order[i]];
    return sum;
  }
};

// Flags the entries that survive. The extent has one cell more, for the prefix sums' total.
struct FlagSurvivors {
  Extent extent;
  SortedEntries sorted;
  int32_t* flags;

  HR_PORTABLE void operator()(Cell cell) const {
    flags[cell.x] = cell.x < sorted.csr.entries && sorted.Sum(cell.x) != 0 ? 1 : 0;
  }
};

struct PackSurvivors {
  Extent extent;
  SortedEntries sorted;
  const int32_t* places;
  int32_t* columns;
  double* values;

  HR_PORTABLE void operator()(Cell cell) const {
    const int64_t i = cell.x;
    if (places[i + 1] == places[i]) return;
    columns[places[i]] = sorted.csr.columns[sorted.order[i]];
    values[places[i]] = sorted.Sum(i);
  }
};

using CanonicalKernels = KernelList<CountUp, FindStarts, InspectOffsets, InspectEntries, LookUp,
                                    FlagSurvivors, PackSurvivors>;

}  // namespace headrace
