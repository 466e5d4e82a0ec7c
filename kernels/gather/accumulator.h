// The running state of each reduction, on every back end. NVRTC compiles this file too.
#pragma once

#include "kernels/core/scalar.h"

namespace headrace::gather {

enum class Reducer : unsigned char { kSum, kMean, kMin, kMax, kArgmin, kArgmax };

constexpr bool Adds(Reducer reducer) { return reducer <= Reducer::kMean; }
constexpr bool GivesPosition(Reducer reducer) { return reducer >= Reducer::kArgmin; }

inline constexpr int kMaxAccumulatorBytes = 16;

// Integers wrap around.
template <typename T>
struct Total {
  Uint64 sum = 0;

  void Add(T x, Int64 /*step*/) { sum += static_cast<Uint64>(x); }
  void Merge(const Total& other) { sum += other.sum; }
  T value() const { return static_cast<T>(sum); }
};

template <>
struct Total<float> {
  double sum = 0;

  void Add(float x, Int64 /*step*/) { sum += x; }
  void Merge(const Total& other) { sum += other.sum; }
  double value() const { return sum; }
};

// Keeps what each addition rounds away, which doubles the precision.
template <>
struct Total<double> {
  double sum = 0;
  double lost = 0;

  void Add(double x, Int64 /*step*/) {
    const double before = sum;
    sum += x;
    const double taken = sum - before;
    lost += (before - (sum - taken)) + (x - taken);
  }
  void Merge(const Total& other) {
    Add(other.sum, 0);
    lost += other.lost;
  }
  double value() const { return lost == lost ? sum + lost : sum; }  // An infinity loses NaN.
};

// The least or the greatest value. A NaN beats all numbers.
template <typename T, bool kGreatest>
struct Extreme {
  T best = Convert<T>(BitCast<double>(Uint64{kGreatest ? 0xfff : 0x7ff} << 52));  // An infinity.

  static bool Beats(T a, T b) { return (b == b) & !(kGreatest ? a <= b : a >= b); }

  void Add(T x, Int64 /*step*/) { best = Beats(x, best) ? x : best; }
  void Merge(const Extreme& other) { Add(other.best, 0); }
  T value() const { return best; }
};

// The first step at which the extreme was met.
template <typename T, bool kGreatest>
struct ExtremeStep {
  Extreme<T, kGreatest> extreme;
  Int64 first = ~Uint64{0} >> 1;

  void Add(T x, Int64 step) {
    if (extreme.Beats(x, extreme.best) || (step < first && !extreme.Beats(extreme.best, x))) {
      extreme.best = x;
      first = step;
    }
  }
  void Merge(const ExtremeStep& other) { Add(other.extreme.best, other.first); }
  Int64 value() const { return first; }
};

template <Reducer kReducer, typename T>
auto NewAccumulator() {
  if constexpr (Adds(kReducer)) {
    return Total<T>();
  } else if constexpr (GivesPosition(kReducer)) {
    return ExtremeStep<T, kReducer == Reducer::kArgmax>();
  } else {
    return Extreme<T, kReducer == Reducer::kMax>();
  }
}

// The result for `count` elements, which is at least one.
template <Reducer kReducer, typename Accumulator>
auto Finish(const Accumulator& accumulator, Int64 count) {
  static_assert(sizeof(Accumulator) <= kMaxAccumulatorBytes);
  if constexpr (kReducer == Reducer::kMean) {
    return static_cast<double>(accumulator.value()) / static_cast<double>(count);
  } else {
    return accumulator.value();
  }
}

}  // namespace headrace::gather
