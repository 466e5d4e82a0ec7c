// A row of a reduction's accumulators, whatever its reducer and dtype.
#pragma once

#include <memory>

#include "kernels/cpu/gather/loops.h"
#include "kernels/gather/program.h"

namespace headrace::cpu {

inline constexpr int kMaxStretch = 1024;

// Accumulators `first` up to `first + count`. Their partials and results lie `stride` apart from
// `at`.
struct Stretch {
  int first;
  int count;
  Int64 at = 0;
  int stride = 1;
};

// One lane of a block's values.
struct Feed {
  std::span<const Piece> pieces;
  const void* values;
  int first;  // The accumulator of unit 0.
  int lanes;  // That share each accumulator and step,
  int lane;   // and which of those this is.
};

class Accumulators {
 public:
  virtual ~Accumulators() = default;

  virtual void Reset(int count) = 0;

  // Gives each of a piece's values to the next unit.
  virtual void AddAcross(const Feed& feed) = 0;

  // Gives all of a piece's values to its unit. The order of additions depends on their count.
  virtual void AddAlong(const Feed& feed) = 0;

  virtual void Merge(const Stretch& stretch, const void* partials) = 0;
  virtual void StorePartials(const Stretch& stretch, void* partials) const = 0;

  // `taken` says how many values each accumulator has been given. For none, the result is `fill`.
  virtual void StoreResults(const Stretch& stretch, const Int64* taken, Uint64 fill,
                            void* results) const = 0;
};

std::unique_ptr<Accumulators> AccumulatorsFor(const gather::Stage& stage);

}  // namespace headrace::cpu
