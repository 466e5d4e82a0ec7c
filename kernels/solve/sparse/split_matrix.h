// A matrix as the solvers read it.
#pragma once

#include <functional>
#include <memory>

#include "kernels/backend/stream.h"

namespace headrace {

// Which entries beside the diagonal a pass reads.
enum class Part : uint8_t { kLower, kUpper, kBoth };

// L + D + U, with rows and columns renumbered so that each group of rows lies together. L holds the
// links to earlier groups and U those to later ones; there are none within a group.
struct SplitMatrix {
  int32_t size;
  int32_t groups;
  const int32_t* group_starts;  // One more than there are groups.
  const double* diagonal;

  // Row offsets, for L and for U, into the same columns and values.
  const int32_t* lower;
  const int32_t* upper;
  const int32_t* columns;

  // One of these is null. float32 is used only where it loses nothing, and saves a third of a pass.
  const double* values;
  const float* narrow_values;

  const void* layout;  // What the back end's LayOutMatrix made; null for a small matrix.
};

// A back end's own tables for passes over a matrix, which hold no packed memory.
struct MatrixLayout {
  std::shared_ptr<const void> tables;
  int64_t bytes = 0;
};

// A back end that wants such tables adds this to its registry. It may wait for the stream.
using LayOutMatrix = std::function<absl::StatusOr<MatrixLayout>(Stream&, const SplitMatrix&)>;

}  // namespace headrace
