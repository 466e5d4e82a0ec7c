// Sorting rows into groups whose members do not touch, and so can be relaxed at once.
#pragma once

#include "kernels/solve/options.h"
#include "kernels/solve/scramble.h"
#include "kernels/solve/sparse/canonical.h"

namespace headrace {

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

// Gives rows their groups for a few milliseconds, as if one by one in the order of their turns. A
// row's depth is 0, or one more than that of its deepest earlier neighbour. Each back end supplies
// it.
struct AssignGroups {
  struct Result {
    int32_t last_group;  // Of this launch.
    int32_t left;        // For the next launch, or 0 if all rows have their groups.
    int32_t too_deep;    // If not 0, a depth passed `deepest`, and the groups are no use.
  };

  static constexpr int64_t kSpareNotes = 512;

  Graph graph;
  Ordering ordering;
  int32_t deepest;
  int32_t left;  // The number of rows, to begin.
  int32_t* depths;
  int32_t* groups;
  int32_t* notes;  // Two for each row and kSpareNotes, which last from launch to launch.
  Result* result;  // Starts as zeros.
};

// With kNatural, groups are dependency levels, and relaxing them in turn gives the serial iterates.
// With kMulticolor, rows take turns to pick the lowest colour that no neighbour has.
class Colouring {
 public:
  // `csr` must outlive the work.
  static absl::StatusOr<Colouring> Start(Stream& stream, const Csr& csr, bool symmetric_pattern,
                                         Ordering ordering);

  // Does a slice of the work, and waits for it.
  absl::Status Advance(Stream& stream);
  bool done() const { return assign_.left == 0; }

  Ordering ordering() const { return assign_.ordering; }

  // Once done: each row's group, and their number. None is empty.
  const int32_t* groups() const { return assign_.groups; }
  int32_t count() const { return count_; }

 private:
  AssignGroups assign_ = {};
  int32_t count_ = 0;
  Arrays memory_;
  Arrays scratch_;
};

}  // namespace headrace
