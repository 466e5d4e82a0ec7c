#include "kernels/cpu/gather/accumulators.h"

#include <algorithm>

#include "kernels/core/dispatch.h"
#include "wide_vectors.h"

namespace headrace::cpu {
namespace {

using gather::Reducer;
using gather::Stage;

// Several accumulators take turns at the values, so that no addition waits for the one before it.
template <int kTurns, typename Accumulator, typename T>
Accumulator FoldInTurns(const T* values, int count) {
  Accumulator turns[kTurns];
  for (int i = 0; i < count; i += kTurns) {
#pragma omp simd
    for (int k = 0; k < kTurns; ++k) turns[k].Add(values[i + k], 0);
  }
#pragma GCC unroll 8
  for (int half = kTurns / 2; half > 0; half /= 2) {
#pragma omp simd
    for (int k = 0; k < half; ++k) turns[k].Merge(turns[k + half]);
  }
  return turns[0];
}

template <typename Accumulator, typename T>
void Add(Accumulator& to, T x, Int64 step) {
  to.Add(x, step);
}

// Among few steps a branch would often be guessed wrong, so this chooses by an index.
template <typename T, bool kGreatest>
void Add(gather::ExtremeStep<T, kGreatest>& to, T x, Int64 step) {
  const T values[] = {to.extreme.best, x};
  const Int64 steps[] = {to.first, step};
  const bool beats = to.extreme.Beats(x, values[0]);
  const bool loses = to.extreme.Beats(values[0], x);
  const bool wins = beats | ((step < to.first) & !loses);
  to = {{values[wins]}, steps[wins]};
}

// Gives `total` some values.
template <typename Accumulator, typename T>
Accumulator Fold(Accumulator total, const T* values, int count) {
  const int most = count < 128 ? 0 : count / 32 * 32;
  const int more = count - most < 16 ? 0 : (count - most) / 8 * 8;
  if (most > 0) total.Merge(FoldInTurns<32, Accumulator>(values, most));
  if (more > 0) total.Merge(FoldInTurns<8, Accumulator>(values + most, more));
  for (int i = most + more; i < count; ++i) total.Add(values[i], 0);
  return total;
}

template <Reducer kReducer, typename T>
class TypedAccumulators : public Accumulators {
 public:
  explicit TypedAccumulators(DType dtype)
      : convert_(CastLoop(dtype, FinishedDType())), result_bytes_(SizeOf(dtype)) {}

  void Reset(int count) override { all_.assign(count, {}); }

  void AddAcross(const Feed& feed) override {
    ForEachPiece(feed, [](Accumulator* __restrict to, const T* from, int count, Int64 step) {
      for (int i = 0; i < count; ++i) Add(to[i], from[i], step);
    });
  }

  void AddAlong(const Feed& feed) override {
    ForEachPiece(feed, [&](Accumulator* to, const T* from, int count, Int64 step) {
      if constexpr (GivesPosition(kReducer)) {
        // Finding the extreme is quick, and so is looking for it again, with no branch.
        using Extreme = decltype(to->extreme);
        const T best = Fold(Extreme(), from, count).best;
        if (Extreme::Beats(to->extreme.best, best)) return;
        int at = count;
        for (int i = 0; i < count; ++i)
          at = std::min(at, i + (Extreme::Beats(best, from[i]) ? count : 0));
        to->Add(best, step + Int64{at} * feed.lanes);
      } else {
        *to = Fold(*to, from, count);
      }
    });
  }

  void Merge(const Stretch& s, const void* partials) override {
    const Accumulator* const from = static_cast<const Accumulator*>(partials) + s.at;
    for (int i = 0; i < s.count; ++i) all_[s.first + i].Merge(from[i * s.stride]);
  }

  void StorePartials(const Stretch& s, void* partials) const override {
    Accumulator* const to = static_cast<Accumulator*>(partials) + s.at;
    for (int i = 0; i < s.count; ++i) to[i * s.stride] = all_[s.first + i];
  }

  void StoreResults(const Stretch& s, const Int64* taken, Uint64 fill,
                    void* results) const override {
    Finished finished[kMaxStretch];
    for (int i = 0; i < s.count; ++i) {
      finished[i] = gather::Finish<kReducer>(all_[s.first + i], taken[i]);
    }
    WithWordType(result_bytes_, [&]<typename Word>(Word) {
      Word converted[kMaxStretch];
      const void* const from = finished;
      convert_(converted, &from, s.count);
      Word* const to = static_cast<Word*>(results) + s.at;
      for (int i = 0; i < s.count; ++i) {
        to[i * s.stride] = taken[i] == 0 ? static_cast<Word>(fill) : converted[i];
      }
    });
  }

 private:
  using Accumulator = decltype(gather::NewAccumulator<kReducer, T>());
  using Finished = decltype(gather::Finish<kReducer>(Accumulator(), 1));

  static DType FinishedDType() {
    if (kIsReal<Finished>) return kSame<Finished, float> ? DType::kFloat32 : DType::kFloat64;
    if (kSame<Finished, int32_t>) return DType::kInt32;
    return kIsSigned<Finished> ? DType::kInt64 : DType::kUint64;
  }

  void ForEachPiece(const Feed& feed, auto add) {
    WithWideVectors([feed, add, to = &all_[feed.first]] {
      for (const Piece& piece : feed.pieces) {
        add(to + piece.unit, static_cast<const T*>(feed.values) + piece.at, piece.count,
            piece.step * feed.lanes + feed.lane);
      }
    });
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
