// What decides how a matrix can be solved.
#pragma once

#include <optional>

#include "kernels/solve/sparse/canonical.h"

namespace headrace {

struct MatrixTraits {
  struct Position {
    int32_t row;
    int32_t column;
  };

  std::optional<int64_t> zero_diagonal;  // The first such row; subnormal counts as zero.
  std::optional<Position> asymmetry;     // The first entry that its mirror image does not match.
  bool symmetric_pattern;
  bool one_signed_diagonal;
  double typical_diagonal;  // Midway in magnitude between the smallest and the largest.
  double least_diagonal;    // In magnitude, as are the next two.
  double largest_diagonal;
  double largest_entry;
  int32_t longest_row;
};

// All but the two that concern symmetry. Waits for the stream.
absl::StatusOr<MatrixTraits> FindRowTraits(Stream& stream, const CanonicalMatrix& matrix);

// Entries count as symmetric that differ by the rounding of `dtype`. Waits for the stream.
absl::StatusOr<MatrixTraits> FindTraits(Stream& stream, const CanonicalMatrix& matrix, DType dtype);

struct InspectRows {
  struct Total {
    First zero;
    First positive;
    First negative;
    int32_t longest;
    double largest;
    double largest_inverse;

    HR_PORTABLE friend Total operator+(const Total& a, const Total& b) {
      return {a.zero + b.zero,
              a.positive + b.positive,
              a.negative + b.negative,
              a.longest > b.longest ? a.longest : b.longest,
              fmax(a.largest, b.largest),
              fmax(a.largest_inverse, b.largest_inverse)};
    }
  };

  Extent extent;
  Csr csr;
  Total* findings;

  HR_PORTABLE Total operator()(Cell cell) const {
    const int64_t row = cell.x;
    const double diagonal = csr.diagonal[row];
    return {First::If(fabs(diagonal) < DBL_MIN, row),
            First::If(diagonal > 0, row),
            First::If(diagonal < 0, row),
            csr.offsets[row + 1] - csr.offsets[row],
            fabs(diagonal),
            fmin(1 / fabs(diagonal), DBL_MAX)};
  }
  HR_PORTABLE void Finish(int64_t /*system*/, const Total& total) const { *findings = total; }
};

// Compares each entry with its mirror image.
struct InspectMirrors {
  struct Total {
    First missing;
    First different;

    HR_PORTABLE friend Total operator+(const Total& a, const Total& b) {
      return {a.missing + b.missing, a.different + b.different};
    }
  };

  Extent extent;
  Csr csr;
  double tolerance;
  Total* findings;

  HR_PORTABLE Total operator()(Cell cell) const {
    const int32_t row = csr.rows[cell.x];
    const int32_t column = csr.columns[cell.x];
    const int32_t end = csr.offsets[column + 1];
    const int32_t at = LowerBound(csr.columns, csr.offsets[column], end, row);
    const bool missing = at == end || csr.columns[at] != row;
    const double value = csr.values[cell.x];
    const double gap = fabs(value - (missing ? 0 : csr.values[at]));
    // An entry that came of cancellation has the rounding error of its larger neighbours.
    const bool different =
        gap > tolerance * fabs(value) &&
        gap > tolerance * fmin(fabs(csr.diagonal[row]), fabs(csr.diagonal[column]));
    return {First::If(missing, cell.x), First::If(different, cell.x)};
  }
  HR_PORTABLE void Finish(int64_t /*system*/, const Total& total) const { *findings = total; }
};

using TraitKernels = KernelList<InspectRows, InspectMirrors>;

}  // namespace headrace
