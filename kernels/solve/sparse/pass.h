// One pass over a matrix's rows: the shape of every sweep, triangular solve and product.
//
// What happens to a row is a rule:
//
//   struct Rule {
//     using Terms = RowSums<double, 1>;
//     static constexpr Part kPart = Part::kBoth;
//     Real* x;                    // What the entries are multiplied by.
//     Own Fetch(auto place) const;  // What else the row needs, which no other row writes.
//     Result Settle(int64_t row, Pivot<Real> pivot, Own own, Terms sums) const;
//   };
//
// A rule that solves returns the row's new x from Settle, and its pass goes forward or backward.
// Any other pass goes in any order; if its rule has a Total, as a portable reduction does, Settle
// returns the row's share and Finish gets the sum.
//
// A rule with more sums says what an entry adds to them, in `Terms Term(value, x, companion)`. The
// last is from the vector `companion`, if the rule has one.
#pragma once

#include <type_traits>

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

// A row's diagonal entry. The slow division needs no other row, so it is done before their results
// have come.
template <typename T>
struct Pivot {
  HR_PORTABLE explicit Pivot(double diagonal)
      : value(static_cast<T>(diagonal)), inverse(1 / value) {}

  T value;
  T inverse;
};

struct Place {
  int64_t system;
  int64_t flat;  // The row, over all systems.

  // For a vector that no other row reads. A back end's own Place may keep it out of the cache.
  template <typename T>
  HR_PORTABLE T ReadOnce(const T* vector) const {
    return vector[flat];
  }
};

// The order in which a pass takes the groups.
enum class Walk : uint8_t { kForward, kBackward, kAny };

template <typename Rule>
concept Solving = !std::is_const_v<std::remove_pointer_t<decltype(Rule::x)>>;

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

  HR_PORTABLE Real CompanionAt(int64_t column) const {
    if constexpr (requires { rule.companion; }) {
      return rule.companion[column];
    } else {
      return 0;
    }
  }

  HR_PORTABLE Terms Term(Real value, Real x, Real companion) const {
    if constexpr (Terms::kCount == 1) {
      return {{value * x}};
    } else {
      return rule.Term(value, x, companion);
    }
  }

  // Ends a row, given its sums. Returns its share of the Total, if there is one.
  template <typename Own>
  HR_PORTABLE auto Settle(int64_t row, Pivot<Real> pivot, const Own& own, const Terms& sums) const {
    if constexpr (Solving<Rule>) {
      rule.x[row] = rule.Settle(row, pivot, own, sums);
    } else {
      return rule.Settle(row, pivot, own, sums);
    }
  }

  // Does one row by one thread, given the matrix's values. In a serial matrix, a `kStep` of the
  // walk's sign leaves for last the term that needs the row just passed.
  template <int kStep = 1, typename Stored>
  HR_PORTABLE auto Visit(int64_t system, int64_t row, const Stored* values) const {
    const int64_t first = system * matrix.size;
    const Real* const x = rule.x + first;
    const auto own = rule.Fetch(Place{system, first + row});
    const Pivot<Real> pivot(matrix.diagonal[row]);
    Terms sums = {};
    const auto add = [&](int32_t begin, int32_t end) {
      for (int32_t i = kStep > 0 ? begin : end - 1; kStep > 0 ? i < end : i >= begin; i += kStep) {
        const int64_t column = matrix.columns[i];
        sums += Term(static_cast<Real>(values[i]), x[column], CompanionAt(first + column));
      }
    };
    if (matrix.serial()) {
      const int32_t* const parts = matrix.upper + 2 * row;
      add(parts[Rule::kPart == Part::kLower ? 1 : 0], parts[Rule::kPart == Part::kUpper ? 1 : 2]);
    } else {
      if (Rule::kPart != Part::kUpper) add(matrix.lower[row], matrix.lower[row + 1]);
      if (Rule::kPart != Part::kLower) add(matrix.upper[row], matrix.upper[row + 1]);
    }
    return Settle(first + row, pivot, own, sums);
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
    return pass.matrix.WithValues(
        [&](const auto* values) { return pass.Visit(cell.system, cell.x, values); });
  }
  HR_PORTABLE void Finish(int64_t system, const Total& total) const {
    pass.rule.Finish(pass.systems.states, system, total);
  }
};

}  // namespace headrace
