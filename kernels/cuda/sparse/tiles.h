// A matrix cut into equal shares of work, one for each block of threads.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/solve/sparse/primitives.h"
#include "kernels/solve/sparse/split_matrix.h"

namespace headrace::cuda {

inline constexpr int kTileThreads = 256;
inline constexpr int kEntriesPerThread = 8;
inline constexpr int kTileEntries = kTileThreads * kEntriesPerThread;

// Up to kTileThreads whole rows of one group, with up to kTileEntries entries; or a piece of a row
// that has more.
struct alignas(16) Tile {
  // Entries of the matrix.
  struct Range {
    int32_t begin;
    int32_t count;
  };

  Range lower;
  Range upper;
  int32_t first_row;
  int32_t group;
  int32_t piece;
  int32_t parts;  // How many rows; or if negative, minus how many pieces the row has.

  HR_PORTABLE int32_t rows() const { return parts > 0 ? parts : 1; }
  HR_PORTABLE int32_t pieces() const { return parts > 0 ? 1 : -parts; }
};

// Neighbouring tiles that share a launch: one group, or a chain of groups too narrow to fill the
// GPU.
struct TileRun {
  int32_t first;
  int32_t count;
  bool chained;
};

// The tiles for passes over one Part, in the order of their rows.
struct TileTable {
  const Tile* tiles;
  int32_t count;
  const int32_t* group_starts;  // In tiles.
  bool has_pieces;
  std::vector<TileRun> runs;
};

// What SplitMatrix::layout points to.
struct MatrixTiles {
  std::array<TileTable, 3> by_part;
  Arrays memory{Arrays::Life::kAny};
};

}  // namespace headrace::cuda
