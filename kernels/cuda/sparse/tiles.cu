#include "kernels/cuda/portable.cuh"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/tiles.h"

namespace headrace::cuda {
namespace {

// Rows are laid end to end, and those that start within the same stretch share a tile. The rest of
// a tile is for the last row's overhang; a row that needs more gets tiles of its own.
constexpr int kStretch = kTileEntries - kTileEntries / 16;

// A row counts as at least this long, so that a tile has no more rows than threads.
constexpr int kLeastLength = kEntriesPerThread;

// A group with fewer tiles is chained to its narrow neighbours, which costs less than a launch.
constexpr int kWideGroupTiles = 192;

// The rows of a matrix, as a pass over one part sees them.
struct PartRows {
  SplitMatrix matrix;
  Part part;

  __device__ Tile::Range Lower(int32_t begin, int32_t end) const {
    return {matrix.lower[begin],
            part == Part::kUpper ? 0 : matrix.lower[end] - matrix.lower[begin]};
  }
  __device__ Tile::Range Upper(int32_t begin, int32_t end) const {
    return {matrix.upper[begin],
            part == Part::kLower ? 0 : matrix.upper[end] - matrix.upper[begin]};
  }
  __device__ int32_t Length(int32_t row) const {
    return Lower(row, row + 1).count + Upper(row, row + 1).count;
  }
  __device__ int32_t GroupOf(int32_t row) const {
    return LowerBound(matrix.group_starts, 0, matrix.groups, row + 1) - 1;
  }
};

// These kernels have a cell for each row and one more, for the prefix sums' total.
struct MeasureRows {
  Extent extent;
  PartRows rows;
  int32_t* lengths;

  __device__ void operator()(Cell cell) const {
    const auto row = static_cast<int32_t>(cell.x);
    lengths[row] = row < rows.matrix.size ? max(rows.Length(row), kLeastLength) : 0;
  }
};

// How many tiles begin with each row.
struct CountTiles {
  using Total = First;

  Extent extent;
  PartRows rows;
  const int32_t* positions;  // These may wrap around, which only starts a tile early.
  int32_t* counts;
  First* row_in_pieces;

  __device__ First operator()(Cell cell) const {
    const auto row = static_cast<int32_t>(cell.x);
    counts[row] = row < rows.matrix.size ? Count(row) : 0;
    return First::If(counts[row] > 1, row);
  }
  __device__ void Finish(int64_t /*system*/, First first) const { *row_in_pieces = first; }

  __device__ int32_t Count(int32_t row) const {
    const auto position = static_cast<uint32_t>(positions[row]);
    const int32_t length = rows.Length(row);
    if (position % kStretch + length > kTileEntries) return CeilDiv(length, kTileEntries);
    const bool begins = rows.matrix.group_starts[rows.GroupOf(row)] == row ||
                        static_cast<uint32_t>(positions[row - 1]) / kStretch != position / kStretch;
    return begins ? 1 : 0;
  }
};

// A cell for each tile.
struct DescribeTiles {
  Extent extent;
  PartRows rows;
  const int32_t* tiles_before;  // For each row.
  Tile* tiles;
  int32_t* group_starts;

  __device__ void operator()(Cell cell) const {
    const auto index = static_cast<int32_t>(cell.x);
    const int32_t size = rows.matrix.size;
    const int32_t begin = LowerBound(tiles_before, 0, size, index + 1) - 1;
    const int32_t next = tiles_before[begin + 1];
    const int32_t end = LowerBound(tiles_before, begin, size + 1, next + 1) - 1;
    const int32_t pieces = next - tiles_before[begin];
    Tile tile = {
        rows.Lower(begin, end), rows.Upper(begin, end),      begin,
        rows.GroupOf(begin),    index - tiles_before[begin], pieces > 1 ? -pieces : end - begin};
    const int32_t skipped = tile.piece * kTileEntries;
    tile.upper = Window(tile.upper, skipped - tile.lower.count);
    tile.lower = Window(tile.lower, skipped);
    tiles[index] = tile;
    if (tile.piece == 0 && rows.matrix.group_starts[tile.group] == begin) {
      group_starts[tile.group] = index;
    }
    if (index == 0) group_starts[rows.matrix.groups] = static_cast<int32_t>(extent.columns);
  }

  // What `range` has of the kTileEntries entries from its number `first` on.
  __device__ static Tile::Range Window(Tile::Range range, int32_t first) {
    const int32_t begin = min(max(first, 0), range.count);
    const int32_t end = min(max(first + kTileEntries, 0), range.count);
    return {range.begin + begin, end - begin};
  }
};

std::vector<TileRun> MakeRuns(const std::vector<int32_t>& group_starts) {
  std::vector<TileRun> runs;
  bool last_is_narrow = false;
  for (size_t group = 0; group + 1 < group_starts.size(); ++group) {
    const int32_t tiles = group_starts[group + 1] - group_starts[group];
    const bool narrow = tiles < kWideGroupTiles;
    if (narrow && last_is_narrow) {
      runs.back().count += tiles;
      runs.back().chained = true;
    } else {
      runs.push_back({group_starts[group], tiles, /*chained=*/false});
    }
    last_is_narrow = narrow;
  }
  return runs;
}

absl::StatusOr<TileTable> MakeTable(Stream& stream, const PartRows& rows, Arrays& memory) {
  const int32_t size = rows.matrix.size;
  const Extent extent = {.columns = size + 1};
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const positions, scratch.Add<int32_t>(stream, size + 1));
  ASSIGN_OR_RETURN(auto* const tiles_before, scratch.Add<int32_t>(stream, size + 1));
  ASSIGN_OR_RETURN(auto* const row_in_pieces, scratch.Add<First>(stream, 1));
  stream.Launch(MeasureRows{extent, rows, positions});
  stream.Launch(PrefixSums{size + 1, positions});
  stream.Launch(CountTiles{extent, rows, positions, tiles_before, row_in_pieces});
  stream.Launch(PrefixSums{size + 1, tiles_before});
  ASSIGN_OR_RETURN(const int32_t count, ReadOne(stream, tiles_before + size));
  ASSIGN_OR_RETURN(const First in_pieces, ReadOne(stream, row_in_pieces));

  ASSIGN_OR_RETURN(auto* const tiles, memory.Add<Tile>(stream, count));
  ASSIGN_OR_RETURN(auto* const starts, memory.Add<int32_t>(stream, rows.matrix.groups + 1));
  stream.Launch(DescribeTiles{{.columns = count}, rows, tiles_before, tiles, starts});
  ASSIGN_OR_RETURN(const auto group_starts, ReadArray(stream, starts, rows.matrix.groups + 1));
  return TileTable{tiles, count, starts, in_pieces.found(), MakeRuns(group_starts)};
}

absl::StatusOr<MatrixLayout> LayOut(Stream& stream, const SplitMatrix& matrix) {
  auto tiles = std::make_shared<MatrixTiles>();
  for (const Part part : {Part::kLower, Part::kUpper, Part::kBoth}) {
    ASSIGN_OR_RETURN(tiles->by_part[static_cast<int>(part)],
                     MakeTable(stream, {matrix, part}, tiles->memory));
  }
  return MatrixLayout{tiles, tiles->memory.bytes()};
}

}  // namespace

void AddMatrixTiles(Registry& registry) {
  AddPortable(registry, KernelList<MeasureRows, CountTiles, DescribeTiles>{});
  registry.Add(std::make_shared<LayOutMatrix>(LayOut));
}

}  // namespace headrace::cuda
