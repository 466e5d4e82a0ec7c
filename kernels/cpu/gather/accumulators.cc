#include "kernels/cpu/gather/accumulators.h"

#include <algorithm>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/gather/loops.h"

namespace headrace::cpu {
namespace {

using gather::Reducer;
using gather::Stage;

// Gives `total` some values. Several accumulators take turns at them, so that no addition waits for
// the one before it.
template <typename Accumulator, typename T>
Accumulator Fold(Accumulator total, const T* values, int count) {
  constexpr int kTurns = 16;
  int i = 0;
  if (count >= 4 * kTurns) {
    Accumulator turns[kTurns];
    for (; i + kTurns <= count; i += kTurns) {
#pragma omp simd
      for (int k = 0; k < kTurns; ++k) turns[k].Add(values[i + k], 0);
    }
    for (const Accumulator& turn : turns) total.Merge(turn);
  }
  for (; i < count; ++i) total.Add(values[i], 0);
  return total;
}

template <Reducer kReducer, typename T>
class TypedAccumulators : public Accumulators {
 public:
  explicit TypedAccumulators(DType dtype)
      : convert_(CastLoop(dtype, FinishedDType())), result_bytes_(SizeOf(dtype)) {}

  void Reset(int count) override { all_.assign(count, {}); }

  void AddAcross(int first, int count, const void* values, Int64 step) override {
    Accumulator* __restrict const to = &all_[first];
    for (int i = 0; i < count; ++i) to[i].Add(static_cast<const T*>(values)[i], step);
  }

  void AddAlong(int accumulator, const void* values, int count, Int64 step, int stride) override {
    const T* const from = static_cast<const T*>(values);
    Accumulator& total = all_[accumulator];
    if constexpr (GivesPosition(kReducer)) {
      // Finding the extreme is quick, and it seldom has to be looked for again.
      using Extreme = decltype(total.extreme);
      const T best = Fold(Extreme(), from, count).best;
      if (Extreme::Beats(total.extreme.best, best)) return;
      const T* const at =
          std::find_if(from, from + count, [&](T x) { return !Extreme::Beats(best, x); });
      total.Add(best, step + (at - from) * stride);
    } else {
      total = Fold(total, from, count);
    }
  }

  void Merge(const Stretch& s, const void* partials) override {
    const Accumulator* const from = static_cast<const Accumulator*>(partials) + s.at;
    for (int i = 0; i < s.count; ++i) all_[s.first + i].Merge(from[i * s.stride]);
  }

  void StorePartials(const Stretch& s, void* partials) const override {
    Accumulator* const to = static_cast<Accumulator*>(partials) + s.at;
    for (int i = 0; i < s.count; ++i) to[i * s.stride] = all_[s.first + i];
  }

  void StoreResults(const Stretch& s, Int64 taken, void* results) const override {
    for (int i = 0; i < s.count; ++i) {
      const Finished finished = gather::Finish<kReducer>(all_[s.first + i], taken);
      const void* const from = &finished;
      convert_(static_cast<std::byte*>(results) + (s.at + i * s.stride) * result_bytes_, &from, 1);
    }
  }

 private:
  using Accumulator = decltype(gather::NewAccumulator<kReducer, T>());
  using Finished = decltype(gather::Finish<kReducer>(Accumulator(), 1));

  static DType FinishedDType() {
    if (kIsReal<Finished>) return kSame<Finished, float> ? DType::kFloat32 : DType::kFloat64;
    if (kSame<Finished, int32_t>) return DType::kInt32;
    return kIsSigned<Finished> ? DType::kInt64 : DType::kUint64;
  }

  const Loop convert_;
  const int result_bytes_;
  std::vector<Accumulator> all_;
};

template <Reducer kReducer>
std::unique_ptr<Accumulators> NewAccumulators(const Stage& stage) {
  const auto make = [&]<typename T>(T) -> std::unique_ptr<Accumulators> {
    return std::make_unique<TypedAccumulators<kReducer, T>>(stage.reduced_dtype);
  };
  const DType fed = stage.ResultDType(0);
  if (IsFloat(fed)) return WithRealType(fed, make);
  if constexpr (!Adds(kReducer)) {
    if (fed == DType::kInt32) return make(int32_t{});
  }
  return fed == DType::kInt64 ? make(Int64{}) : make(Uint64{});
}

}  // namespace

std::unique_ptr<Accumulators> AccumulatorsFor(const Stage& stage) {
  switch (*stage.reducer) {
    case Reducer::kSum: return NewAccumulators<Reducer::kSum>(stage);
    case Reducer::kMean: return NewAccumulators<Reducer::kMean>(stage);
    case Reducer::kMin: return NewAccumulators<Reducer::kMin>(stage);
    case Reducer::kMax: return NewAccumulators<Reducer::kMax>(stage);
    case Reducer::kArgmin: return NewAccumulators<Reducer::kArgmin>(stage);
    case Reducer::kArgmax: break;
  }
  return NewAccumulators<Reducer::kArgmax>(stage);
}

}  // namespace headrace::cpu
