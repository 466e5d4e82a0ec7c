// Sorting rows into groups whose members do not touch, and so can be relaxed at once.
#pragma once

#include "kernels/solve/scramble.h"
#include "kernels/solve/sparse/canonical.h"

namespace headrace {

// Writes each row's group and returns their number. None is empty. Waits for the stream.
//
// With kNatural, groups are dependency levels, and relaxing them in turn gives the serial iterates.
// With kMulticolor, rows take turns to pick the lowest colour that no neighbour has.
absl::StatusOr<int32_t> ColourRows(Stream& stream, const Csr& csr, bool symmetric_pattern,
                                   Ordering ordering, int32_t* groups);

// The pattern of A + A^T, with an order of turns. A neighbour may be listed twice.
struct Graph {
  int32_t size;
  int halves;  // 1 if A's pattern is symmetric.
  Pattern patterns[2];
  bool scrambled;

  HR_PORTABLE uint32_t TurnOf(int32_t row) const { return scrambled ? Scramble(row) : row; }

  // Visits a share of the neighbours whose turns are earlier, or later: that of `lane` of `lanes`.
  template <bool kEarlier, typename Visit>
  HR_PORTABLE void ForEachNeighbour(int32_t row, int lane, int lanes, Visit visit) const {
    const uint32_t turn = TurnOf(row);
    for (int half = 0; half < halves; ++half) {
      const Pattern& pattern = patterns[half];
      const int32_t end = pattern.offsets[row + 1];
      for (int32_t i = pattern.offsets[row] + lane; i < end; i += lanes) {
        const int32_t other = pattern.columns[i];
        if (kEarlier ? TurnOf(other) < turn : TurnOf(other) > turn) visit(other);
      }
    }
  }
};

// Gives each row its group, as if one by one in the order of their turns. A row's depth is 0, or
// one more than that of its deepest earlier neighbour. Each back end supplies it.
struct AssignGroups {
  struct Result {
    int32_t last_group;
    int32_t too_deep;  // If not 0, a depth passed `deepest`, and the groups are no use.
  };

  Graph graph;
  Ordering ordering;
  int32_t deepest;
  int32_t* depths;
  int32_t* groups;
  Result* result;  // Starts as zeros.
};

}  // namespace headrace
