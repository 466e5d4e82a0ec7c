// From a canonical matrix to a SplitMatrix.
#pragma once

#include "kernels/solve/sparse/colouring.h"
#include "kernels/solve/sparse/split_matrix.h"

namespace headrace {

struct Split {
  SplitMatrix matrix = {};
  const int32_t* order = nullptr;  // For each of its rows, the caller's number.
  Arrays memory{Arrays::Life::kAny};
  MatrixLayout layout;

  // Lets the back end add its tables, if it has any. May wait for the stream.
  absl::Status LayOut(Stream& stream);
};

// Waits for the stream.
absl::StatusOr<Split> SplitByGroups(Stream& stream, const CanonicalMatrix& canonical,
                                    const Colouring& colouring);

// Needs no colours, and is good only for products. Waits for the stream.
absl::StatusOr<Split> SplitForProducts(Stream& stream, const CanonicalMatrix& canonical);

// Numbers the rows as `like` does, which must outlive the result. That is good only for products.
// Waits for the stream.
absl::StatusOr<Split> SplitLike(Stream& stream, const CanonicalMatrix& canonical,
                                const Split& like);

// Flags the entries of L, which lead to lower ranks. The extent has one cell more, for the prefix
// sums' total.
struct FlagLower {
  Extent extent;
  Csr csr;
  const int32_t* ranks;
  int32_t* flags;

  HR_PORTABLE void operator()(Cell cell) const {
    const int64_t i = cell.x;
    flags[i] = i < csr.entries && ranks[csr.columns[i]] < ranks[csr.rows[i]] ? 1 : 0;
  }
};

// Gives each row the key that orders it within its group.
struct ClassifyRows {
  // Exact lengths count modulo this, and only among so many neighbouring rows, which share their
  // part of x in the cache.
  static constexpr int32_t kLengths = 16;
  static constexpr int32_t kNeighbours = 1 << 15;

  Extent extent;
  Csr csr;
  const int32_t* lower_before;
  bool exact;
  int32_t* keys;

  int64_t key_limit() const {
    return exact ? CeilDiv(csr.size, kNeighbours) * kLengths * kLengths : kLengthClasses;
  }

  HR_PORTABLE void operator()(Cell cell) const {
    const auto row = static_cast<int32_t>(cell.x);
    const int32_t links = csr.Links(row);
    const int32_t lower = lower_before[csr.offsets[row + 1]] - lower_before[csr.offsets[row]];
    keys[row] = exact ? (row / kNeighbours * kLengths + lower % kLengths) * kLengths +
                            (links - lower) % kLengths
                      : LengthClass(links);
  }
};

// Where a row's two parts are in the list of offsets. See SplitMatrix.
struct PartSlots {
  int64_t size;
  bool serial;

  HR_PORTABLE int64_t Lower(int64_t row) const { return serial ? 2 * row + 1 : row; }
  HR_PORTABLE int64_t Upper(int64_t row) const { return serial ? 2 * row : size + row; }
};

// For each new row: notes its place, and writes its diagonal and its lengths in L and in U.
struct PlaceRows {
  Extent extent;
  Csr csr;
  const int32_t* order;
  const int32_t* lower_before;  // For each entry, how many before it are in L.
  int32_t* places;
  double* diagonal;
  PartSlots slots;
  int32_t* lengths;

  HR_PORTABLE void operator()(Cell cell) const {
    const int32_t row = order[cell.x];
    const int32_t begin = csr.offsets[row];
    const int32_t end = csr.offsets[row + 1];
    const int32_t lower = lower_before[end] - lower_before[begin];
    places[row] = static_cast<int32_t>(cell.x);
    diagonal[cell.x] = csr.diagonal[row];
    lengths[slots.Lower(cell.x)] = lower;
    lengths[slots.Upper(cell.x)] = csr.Links(row) - lower;
  }
};

struct PlaceEntries {
  Extent extent;
  Csr csr;
  const int32_t* lower_before;
  const int32_t* places;
  PartSlots slots;
  const int32_t* offsets;
  int32_t* columns;
  double* values;
  float* narrow_values;

  HR_PORTABLE void operator()(Cell cell) const {
    const auto i = static_cast<int32_t>(cell.x);
    const int32_t row = csr.rows[i];
    const int32_t column = csr.columns[i];
    if (column == row) return;
    const int32_t begin = csr.offsets[row];
    const int32_t lower = lower_before[i] - lower_before[begin];
    const int32_t upper = i - begin - lower - (column > row && csr.diagonal[row] != 0 ? 1 : 0);
    const int32_t to = lower_before[i + 1] > lower_before[i]
                           ? offsets[slots.Lower(places[row])] + lower
                           : offsets[slots.Upper(places[row])] + upper;
    columns[to] = places[column];
    if (values != nullptr) {
      values[to] = csr.values[i];
    } else {
      narrow_values[to] = static_cast<float>(csr.values[i]);
    }
  }
};

using SplitKernels = KernelList<FlagLower, ClassifyRows, PlaceRows, PlaceEntries>;

}  // namespace headrace
