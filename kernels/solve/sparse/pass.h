// One pass over a matrix's rows: the shape of every sweep, triangular solve and product.
//
// What happens to a row is a rule:
//
//   struct Rule {
//     using Terms = RowSums<double, 1>;
//     static constexpr Part kPart = Part::kBoth;
//     Own Fetch(Place at) const;                     // What no other row of the pass writes.
//     Terms Term(Real value, int64_t column) const;  // One entry's share.
//     void Settle(int64_t row, Real diagonal, Own own, Terms sums) const;
//   };
//
// Rows and columns count over all systems. A rule that has a Total, as a portable reduction does,
// returns its row's share from Settle and gets the sum in Finish; its pass must go in any order.
#pragma once

#include "kernels/solve/iteration.h"
#include "kernels/solve/sparse/split_matrix.h"

namespace headrace {

template <typename T, int N>
struct RowSums {
  using Real = T;
  static constexpr int kCount = N;

  T value[N];

  HR_PORTABLE T operator[](int i) const { return value[i]; }

  HR_PORTABLE void operator+=(const RowSums& other) {
    for (int i = 0; i < N; ++i) value[i] += other.value[i];
  }
};

struct Place {
  int64_t system;
  int64_t flat;  // The row, over all systems.
};

// The order in which a pass takes the groups.
enum class Walk : uint8_t { kForward, kBackward, kAny };

// Each back end supplies the loops.
template <typename Rule>
struct Pass {
  using Terms = typename Rule::Terms;
  using Real = typename Terms::Real;

  SplitMatrix matrix;
  Systems systems;
  Walk walk;
  Rule rule;

  struct Rows {
    int32_t begin;
    int32_t end;
  };

  // A stage is rows that may go at once.
  HR_PORTABLE int32_t stages() const { return walk == Walk::kAny ? 1 : matrix.groups; }
  HR_PORTABLE Rows RowsOf(int32_t stage) const {
    if (walk == Walk::kAny) return {0, matrix.size};
    const int32_t group = walk == Walk::kForward ? stage : matrix.groups - 1 - stage;
    return {matrix.group_starts[group], matrix.group_starts[group + 1]};
  }

  // Does one row, entry by entry.
  HR_PORTABLE auto Visit(int64_t system, int32_t row) const {
    const int64_t first = system * matrix.size;
    const auto own = rule.Fetch({system, first + row});
    const Terms sums = matrix.values != nullptr ? Sum(matrix.values, first, row)
                                                : Sum(matrix.narrow_values, first, row);
    return rule.Settle(first + row, static_cast<Real>(matrix.diagonal[row]), own, sums);
  }

 private:
  template <typename Value>
  HR_PORTABLE Terms Sum(const Value* values, int64_t first, int32_t row) const {
    const auto over = [&](const int32_t* offsets) {
      Terms sums = {};
      for (int32_t i = offsets[row], end = offsets[row + 1]; i < end; ++i) {
        sums += rule.Term(static_cast<Real>(values[i]), first + matrix.columns[i]);
      }
      return sums;
    };
    Terms sums = over(Rule::kPart == Part::kUpper ? matrix.upper : matrix.lower);
    if constexpr (Rule::kPart == Part::kBoth) sums += over(matrix.upper);
    return sums;
  }
};

// A pass whose rule has a Total, as a portable reduction.
template <typename Rule>
struct SummingPass {
  using Total = typename Rule::Total;

  Pass<Rule> pass;
  Extent extent = {.systems = pass.systems.count, .columns = pass.matrix.size};

  HR_PORTABLE bool Skips(int64_t system) const { return pass.systems.Skips(system); }
  HR_PORTABLE Total operator()(Cell cell) const {
    return pass.Visit(cell.system, static_cast<int32_t>(cell.x));
  }
  HR_PORTABLE void Finish(int64_t system, const Total& total) const {
    pass.rule.Finish(pass.systems.states, system, total);
  }
};

}  // namespace headrace
