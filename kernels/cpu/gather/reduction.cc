#include "kernels/cpu/gather/reduction.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/gather/interpreter.h"

namespace headrace::cpu {
namespace {

using gather::Assignment;
using gather::Job;
using gather::Reducer;
using gather::Stage;

// An accumulator for each lane of each of some units, whatever the reducer and dtype.
class Accumulators {
 public:
  virtual ~Accumulators() = default;

  virtual void Reset(int64_t count) = 0;

  // Takes in `count` of `values` from `at`, which are for the steps from `step`.
  virtual void Add(int64_t accumulator, const void* values, int at, int count, Int64 step) = 0;

  virtual void Merge(int64_t accumulator, const void* partials, int64_t at) = 0;
  virtual void StorePartial(int64_t accumulator, void* partials, int64_t at) const = 0;
  virtual void StoreResult(int64_t accumulator, Int64 steps, void* to) const = 0;
};

template <Reducer kReducer, typename T>
class TypedAccumulators : public Accumulators {
 public:
  explicit TypedAccumulators(DType dtype) : convert_(CastLoop(dtype, FinishedDType())) {}

  void Reset(int64_t count) override { all_.assign(count, {}); }

  void Add(int64_t accumulator, const void* values, int at, int count, Int64 step) override {
    Accumulator running = all_[accumulator];
    for (int i = 0; i < count; ++i) running.Add(static_cast<const T*>(values)[at + i], step + i);
    all_[accumulator] = running;
  }

  void Merge(int64_t accumulator, const void* partials, int64_t at) override {
    all_[accumulator].Merge(static_cast<const Accumulator*>(partials)[at]);
  }

  void StorePartial(int64_t accumulator, void* partials, int64_t at) const override {
    static_cast<Accumulator*>(partials)[at] = all_[accumulator];
  }

  void StoreResult(int64_t accumulator, Int64 steps, void* to) const override {
    const Finished finished = gather::Finish<kReducer>(all_[accumulator], steps);
    const void* const from = &finished;
    convert_(to, &from, 1);
  }

 private:
  using Accumulator = decltype(gather::NewAccumulator<kReducer, T>());
  using Finished = decltype(gather::Finish<kReducer>(Accumulator(), 1));

  static DType FinishedDType() {
    if (kIsReal<Finished>) return kSame<Finished, float> ? DType::kFloat32 : DType::kFloat64;
    return kIsSigned<Finished> ? DType::kInt64 : DType::kUint64;
  }

  const Loop convert_;
  std::vector<Accumulator> all_;
};

template <Reducer kReducer>
std::unique_ptr<Accumulators> NewAccumulators(const Stage& stage) {
  const auto make = [&]<typename T>(T) -> std::unique_ptr<Accumulators> {
    return std::make_unique<TypedAccumulators<kReducer, T>>(stage.reduced_dtype);
  };
  const DType fed = stage.ResultDType(0);
  if (IsFloat(fed)) return WithRealType(fed, make);
  return fed == DType::kInt64 ? make(Int64{}) : make(Uint64{});
}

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

using Assigner = Assignment (*)(const Job&, Int64, gather::Failure&);

Assigner AssignerFor(const Stage& stage) {
  if (!stage.offsets_dtype.has_value()) return gather::Assign<void>;
  return WithElementType(*stage.offsets_dtype, []<typename T>(T) -> Assigner {
    return gather::Assign<std::conditional_t<std::is_integral_v<T>, T, void>>;
  });
}

// Packs the steps of neighbouring units into full blocks, however short their segments. Each unit
// takes in its steps in order and then its chunks, so the packing has no bearing on the result.
class Reduction {
 public:
  Reduction(const Stage& stage, const Job& job, int64_t units)
      : stage_(stage),
        job_(job),
        assign_(AssignerFor(stage)),
        interpreter_(stage, job, units * std::min<int64_t>(job.length, Interpreter::kBlock)),
        accumulators_(AccumulatorsFor(stage)) {}

  void Run(int64_t first, int count) {
    accumulators_->Reset(int64_t{count} * stage_.width);
    assignments_.clear();
    for (int unit = 0; unit < count; ++unit) {
      assignments_.push_back(assign_(job_, first + unit, interpreter_.failure()));
      for (Assignment left = assignments_.back(); left.begin < left.end;) {
        if (const gather::Run run = left.Next(job_); run.level == 0) Pack(unit, left.position, run);
      }
    }
    Flush();
    for (int unit = 0; unit < count; ++unit) {
      if (assignments_[unit].target < 0) continue;
      MergeChunks(unit);
      Store(unit);
    }
  }

 private:
  // Some of one unit's steps, in the block.
  struct Piece {
    int unit;
    int at;
    int count;
    Int64 step;
  };

  void Pack(int unit, Int64 position, gather::Run run) {
    while (run.begin < run.end) {
      const auto count =
          static_cast<int>(std::min<Int64>(run.end - run.begin, Interpreter::kBlock - points_));
      interpreter_.SetSteps(points_, count, position, run.begin);
      pieces_.push_back({unit, points_, count, run.begin});
      run.begin += count;
      points_ += count;
      if (points_ == Interpreter::kBlock) Flush();
    }
  }

  void Flush() {
    if (points_ > 0) interpreter_.Evaluate(std::exchange(points_, 0));
    for (const Piece& piece : pieces_) {
      for (int lane = 0; lane < stage_.width; ++lane) {
        accumulators_->Add(piece.unit * stage_.width + lane, interpreter_.Result(lane), piece.at,
                           piece.count, piece.step);
      }
    }
    pieces_.clear();
  }

  void MergeChunks(int unit) {
    for (Assignment left = assignments_[unit]; left.begin < left.end;) {
      const gather::Run run = left.Next(job_);
      for (Int64 chunk = run.begin; run.level > 0 && chunk < run.end; ++chunk) {
        const Int64 partial = job_.Partial(run.level, chunk) + left.position;
        for (int lane = 0; lane < stage_.width; ++lane) {
          accumulators_->Merge(unit * stage_.width + lane, job_.partials,
                               partial * stage_.width + lane);
        }
      }
    }
  }

  void Store(int unit) {
    const Assignment& assignment = assignments_[unit];
    const int size = SizeOf(stage_.reduced_dtype);
    for (int lane = 0; lane < stage_.width; ++lane) {
      const int accumulator = unit * stage_.width + lane;
      const Int64 at = assignment.target * stage_.width + lane;
      if (job_.level > 0) {
        accumulators_->StorePartial(accumulator, job_.partials, at);
        continue;
      }
      std::byte* const result = std::bit_cast<std::byte*>(job_.words()[0]) + at * size;
      if (assignment.begin == assignment.end) {
        std::memcpy(result, &job_.fill, size);
      } else {
        accumulators_->StoreResult(accumulator, assignment.end - assignment.begin, result);
      }
    }
  }

  const Stage& stage_;
  const Job& job_;
  const Assigner assign_;
  Interpreter interpreter_;
  const std::unique_ptr<Accumulators> accumulators_;
  std::vector<Assignment> assignments_;
  std::vector<Piece> pieces_;
  int points_ = 0;
};

}  // namespace

void ReduceUnits(const Stage& stage, const Job& job, int64_t first, int64_t last) {
  constexpr int64_t kUnitsAtOnce = 512;
  Reduction reduction(stage, job, last - first);
  for (; first < last; first += kUnitsAtOnce) {
    reduction.Run(first, static_cast<int>(std::min(kUnitsAtOnce, last - first)));
  }
}

}  // namespace headrace::cpu
