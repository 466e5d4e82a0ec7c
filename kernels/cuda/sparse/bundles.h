// A matrix cut into bundles of rows, one for each warp.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/solve/sparse/primitives.h"
#include "kernels/solve/sparse/split_matrix.h"

namespace headrace::cuda {

// A row with more entries is cut into pieces, each with up to this many of L and as many of U.
inline constexpr int kPieceEntries = 512;

// Neighbouring rows of one group, with 1 << shift lanes for each; or one piece of a long row.
struct alignas(16) Bundle {
  int32_t first_row;
  int16_t rows;
  int16_t shift;
  int32_t piece;
  int32_t pieces;
};

// Neighbouring bundles that share a launch: one group, or a chain of groups too narrow to fill the
// GPU.
struct BundleRun {
  int32_t first;
  int32_t count;
  int32_t first_row;
  int32_t rows;
  int32_t widest;  // The most bundles in one of its groups.

  bool chained() const { return count > widest; }
};

// What SplitMatrix::layout points to.
struct BundleTable {
  const Bundle* bundles = nullptr;
  int32_t count = 0;
  bool has_pieces = false;
  std::vector<BundleRun> runs;

  // The rows from the first chain to the last.
  int32_t first_chained_row = 0;
  int32_t chained_rows = 0;

  Arrays memory{Arrays::Life::kAny};
};

}  // namespace headrace::cuda
