#include "kernels/cuda/portable.cuh"
#include "kernels/cuda/sparse/bundles.h"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/strand.cuh"

namespace headrace::cuda {
namespace {

// A group with fewer bundles is chained to its narrow neighbours, which costs less than a launch.
constexpr int kWideGroupBundles = 1024;

// A row this short gets one lane. A longer one gets enough for half as many entries each.
constexpr int kMostEntriesPerLane = 32;

struct Rows {
  SplitMatrix matrix;

  __device__ int32_t Lower(int32_t row) const { return matrix.lower[row + 1] - matrix.lower[row]; }
  __device__ int32_t Upper(int32_t row) const { return matrix.upper[row + 1] - matrix.upper[row]; }

  __device__ int Shift(int32_t row) const {
    const int length_class = LengthClass(Lower(row) + Upper(row));
    return 8 << length_class <= kMostEntriesPerLane ? 0 : min(length_class - 1, 5);
  }
  __device__ int32_t Pieces(int32_t row) const {
    return max(CeilDiv(max(Lower(row), Upper(row)), kPieceEntries), 1);
  }
  __device__ bool BeginsGroup(int32_t row) const {
    return matrix.group_starts[LowerBound(matrix.group_starts, 0, matrix.groups, row)] == row;
  }
};

// A band is rows that may share bundles. Writes the number of each that begins one, and 0 for
// others.
struct MarkBands {
  Extent extent;
  Rows rows;
  int32_t* marks;

  __device__ void operator()(Cell cell) const {
    const auto row = static_cast<int32_t>(cell.x);
    marks[row] = rows.BeginsGroup(row) || rows.Shift(row) != rows.Shift(row - 1) ? row : 0;
  }
};

// Replaces the start of each row's band by how many bundles begin with the row.
struct CountBundles {
  using Total = First;

  Extent extent;
  Rows rows;
  int32_t* counts;
  First* row_in_pieces;

  __device__ First operator()(Cell cell) const {
    const auto row = static_cast<int32_t>(cell.x);
    const bool begins = (row - counts[row]) % (kWarpLanes >> rows.Shift(row)) == 0;
    counts[row] = begins ? rows.Pieces(row) : 0;
    return First::If(counts[row] > 1, row);
  }
  __device__ void Finish(int64_t /*system*/, First first) const { *row_in_pieces = first; }
};

struct DescribeBundles {
  Extent extent;
  Rows rows;
  const int32_t* before;  // For each row and the end, how many bundles begin earlier.
  Bundle* bundles;

  __device__ void operator()(Cell cell) const {
    const auto index = static_cast<int32_t>(cell.x);
    const int32_t row = LowerBound(before, 0, rows.matrix.size, index + 1) - 1;
    const int32_t end = LowerBound(before, row, rows.matrix.size + 1, before[row + 1] + 1) - 1;
    bundles[index] = {row, static_cast<int16_t>(end - row), static_cast<int16_t>(rows.Shift(row)),
                      index - before[row], before[row + 1] - before[row]};
  }
};

// Brings one array of a bundle's entries from the order of their rows into that of Strand.
template <typename T>
__device__ void Interleave(const Bundle& bundle, const int32_t* offsets, T* entries, T* copy) {
  const Seat seat(bundle);
  const int32_t first = offsets[bundle.first_row];
  const int32_t count = offsets[bundle.first_row + bundle.rows] - first;
  for (int i = Lane(); i < count; i += kWarpLanes) copy[i] = entries[first + i];
  __syncwarp();
  Strand strand(bundle, seat, offsets);
  for (int from = offsets[seat.row] - first + seat.lane; strand.More(); from += seat.lanes) {
    if (const int32_t to = strand.Next(); to >= 0) entries[to] = copy[from];
  }
  __syncwarp();
}

// A warp for each bundle.
__global__ void __launch_bounds__(kWarpLanes)
    InterleaveBundles(const __grid_constant__ SplitMatrix matrix, const Bundle* bundles) {
  __shared__ double copy[kWarpLanes * kMostEntriesPerLane];
  const Bundle bundle = bundles[blockIdx.x];
  if (bundle.rows == 1) return;
  for (const int32_t* offsets : {matrix.lower, matrix.upper}) {
    Interleave(bundle, offsets, matrix.columns, reinterpret_cast<int32_t*>(copy));
    if (matrix.values != nullptr) {
      Interleave(bundle, offsets, matrix.values, copy);
    } else {
      Interleave(bundle, offsets, matrix.narrow_values, reinterpret_cast<float*>(copy));
    }
  }
}

// The two lists say where each group starts, and where the last ends.
void MakeRuns(const std::vector<int32_t>& bundles, const std::vector<int32_t>& rows,
              BundleTable& table) {
  for (size_t group = 0; group + 1 < rows.size(); ++group) {
    const int32_t width = bundles[group + 1] - bundles[group];
    if (group == 0 || std::max(width, table.runs.back().widest) >= kWideGroupBundles) {
      table.runs.push_back({.first = bundles[group], .first_row = rows[group]});
    }
    BundleRun& run = table.runs.back();
    run.count += width;
    run.rows = rows[group + 1] - run.first_row;
    run.widest = std::max(run.widest, width);
    if (!run.chained()) continue;
    if (table.chained_rows == 0) table.first_chained_row = run.first_row;
    table.chained_rows = rows[group + 1] - table.first_chained_row;
  }
}

absl::StatusOr<MatrixLayout> LayOut(Stream& stream, const SplitMatrix& matrix) {
  const Rows rows = {matrix};
  const Extent each_row = {.columns = matrix.size};
  auto table = std::make_shared<BundleTable>();
  Arrays scratch;
  ASSIGN_OR_RETURN(auto* const before, scratch.Add<int32_t>(stream, matrix.size + 1));
  ASSIGN_OR_RETURN(auto* const starts, scratch.Add<int32_t>(stream, matrix.groups + 1));
  ASSIGN_OR_RETURN(auto* const row_in_pieces, scratch.Add<First>(stream, 1));
  stream.Zero(before + matrix.size, sizeof(int32_t));
  stream.Launch(MarkBands{each_row, rows, before});
  stream.Launch(RunningMaximum{matrix.size, before});
  stream.Launch(CountBundles{each_row, rows, before, row_in_pieces});
  stream.Launch(PrefixSums{matrix.size + 1, before});
  stream.Launch(LookUp{{.columns = matrix.groups + 1}, before, matrix.group_starts, starts});
  ASSIGN_OR_RETURN(const auto bundle_starts, ReadArray(stream, starts, matrix.groups + 1));
  ASSIGN_OR_RETURN(const auto row_starts,
                   ReadArray(stream, matrix.group_starts, matrix.groups + 1));
  ASSIGN_OR_RETURN(const First in_pieces, ReadOne(stream, row_in_pieces));
  table->count = bundle_starts.back();
  table->has_pieces = in_pieces.found();
  MakeRuns(bundle_starts, row_starts, *table);

  ASSIGN_OR_RETURN(auto* const bundles, table->memory.Add<Bundle>(stream, table->count));
  table->bundles = bundles;
  stream.Launch(DescribeBundles{{.columns = table->count}, rows, before, bundles});
  RETURN_IF_ERROR(stream.Wait());  // What follows bypasses the stream's check for earlier failures.
  InterleaveBundles<<<table->count, kWarpLanes, 0, Handle(stream)>>>(matrix, bundles);
  RETURN_IF_ERROR(LaunchStatus());
  return MatrixLayout{table, table->memory.bytes()};
}

}  // namespace

void AddMatrixBundles(Registry& registry) {
  AddPortable(registry, KernelList<MarkBands, CountBundles, DescribeBundles>{});
  registry.Add(std::make_shared<LayOutMatrix>(LayOut));
}

}  // namespace headrace::cuda
