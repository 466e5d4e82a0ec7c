// A matrix as the solvers read it.
#pragma once

#include <functional>
#include <memory>

#include "kernels/backend/stream.h"

namespace headrace {

// Which entries beside the diagonal a pass reads.
enum class Part : uint8_t { kLower, kUpper, kBoth };

// Rows of one class have about as many entries beside the diagonal: up to 8 << class, or in the
// last class any number.
inline constexpr int kLengthClasses = 8;

HR_PORTABLE inline int LengthClass(int32_t length) {
  int length_class = 0;
  while (length_class + 1 < kLengthClasses && length > 8 << length_class) ++length_class;
  return length_class;
}

// L + D + U, with rows and columns renumbered so that each group of rows lies together. L holds the
// links to earlier groups and U those to later ones; there are none within a group, whose rows go
// by length.
struct SplitMatrix {
  int32_t size;
  int32_t groups;
  const int32_t* group_starts;  // One more than there are groups; null if `serial`.
  const double* diagonal;

  // Row offsets, for L and for U, into the same columns and values. A serial matrix keeps each row
  // whole instead: both are one list of where each row's U and then its L begin.
  const int32_t* lower;
  const int32_t* upper;
  int32_t* columns;

  // One of these is null. float32 is used only where it loses nothing, and saves a third of a pass.
  double* values;
  float* narrow_values;

  const void* layout;  // What the back end's LayOutMatrix made; null for a small matrix.

  // Whether the rows are instead in the caller's order, to be taken one by one. See RowsByThread.
  HR_PORTABLE bool serial() const { return group_starts == nullptr; }

  // For the host, where it can read the arrays.
  int64_t links() const { return lower[int64_t{2} * size]; }

  template <typename Visit>
  HR_PORTABLE auto WithValues(Visit visit) const {
    return values != nullptr ? visit(values) : visit(narrow_values);
  }
};

// A back end whose threads each take row after row adds this to its registry. A group's rows then
// go by their exact lengths, which makes its branches predictable.
struct RowsByThread {
  // Dependency levels with fewer rows, on average, are not worth sharing out, and leave the
  // matrix serial.
  int64_t least_level_rows;
};

// A back end's own tables for passes over a matrix, which hold no packed memory.
struct MatrixLayout {
  std::shared_ptr<const void> tables;
  int64_t bytes = 0;
};

// A back end that wants such tables adds this to its registry. It may wait for the stream, and
// rearrange the entries, which then only its own passes can read.
using LayOutMatrix = std::function<absl::StatusOr<MatrixLayout>(Stream&, const SplitMatrix&)>;

}  // namespace headrace
