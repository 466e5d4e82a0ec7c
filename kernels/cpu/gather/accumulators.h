// A row of a reduction's accumulators, whatever its reducer and dtype.
#pragma once

#include <memory>

#include "kernels/gather/program.h"

namespace headrace::cpu {

// Accumulators `first` up to `first + count`. Their partials and results lie `stride` apart from
// `at`.
struct Stretch {
  int first;
  int count;
  Int64 at = 0;
  int stride = 1;
};

class Accumulators {
 public:
  virtual ~Accumulators() = default;

  virtual void Reset(int count) = 0;

  // Gives each accumulator one of `values`, all of one step.
  virtual void AddAcross(int first, int count, const void* values, Int64 step) = 0;

  // Gives one accumulator `count` values, of the steps `stride` apart from `step`. The order of
  // additions depends on `count`.
  virtual void AddAlong(int accumulator, const void* values, int count, Int64 step, int stride) = 0;

  virtual void Merge(const Stretch& stretch, const void* partials) = 0;
  virtual void StorePartials(const Stretch& stretch, void* partials) const = 0;

  // Each accumulator has been given `taken` values, which is at least one.
  virtual void StoreResults(const Stretch& stretch, Int64 taken, void* results) const = 0;
};

std::unique_ptr<Accumulators> AccumulatorsFor(const gather::Stage& stage);

}  // namespace headrace::cpu
