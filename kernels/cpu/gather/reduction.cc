#include "kernels/cpu/gather/reduction.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/core/dispatch.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cpu/gather/accumulators.h"
#include "kernels/cpu/gather/interpreter.h"

namespace headrace::cpu {
namespace {

using gather::Assignment;
using gather::Job;
using gather::Stage;
using Walk = Interpreter::Walk;

constexpr int kUnitsAtOnce = Interpreter::kBlock;

using Assigner = Assignment (*)(const Job&, Int64, gather::Failure&);

Assigner AssignerFor(const Stage& stage) {
  if (!stage.offsets_dtype.has_value()) return gather::Assign<void>;
  return WithElementType(*stage.offsets_dtype, []<typename T>(T) -> Assigner {
    return gather::Assign<std::conditional_t<std::is_integral_v<T>, T, void>>;
  });
}

// Blocks follow the last axis if that is long enough, or else the steps if those are.
Walk WalkFor(const Stage& stage, const Job& job) {
  const int shortest = CeilDiv(Interpreter::kShortestRow / 2, stage.width);
  if (!job.reduces_rows && job.row >= shortest) return Walk::kPositions;
  return job.UsualLength() >= shortest ? Walk::kSteps : Walk::kPacked;
}

// A unit takes in its steps, in pieces that depend on nothing else, and then its chunks. So how the
// units are shared out has no bearing on the result.
class Reduction {
 public:
  Reduction(const Stage& stage, const Job& job, int64_t units)
      : stage_(stage),
        job_(job),
        walk_(WalkFor(stage, job)),
        lanes_(stage.kept_lanes()),
        assign_(AssignerFor(stage)),
        interpreter_(stage, job, walk_, units * std::min<int64_t>(job.length, Interpreter::kBlock)),
        accumulators_(AccumulatorsFor(stage)) {}

  void Run(int64_t first, int count) {
    units_ = count;
    accumulators_->Reset(count * lanes_);
    groups_.clear();
    for (int unit = 0; unit < count; unit += groups_.back().count) {
      Group& group = groups_.emplace_back();
      group = {assign_(job_, first + unit, interpreter_.failure()), unit, 1};
      if (walk_ == Walk::kPositions) {
        group.count =
            std::min<Int64>(count - unit, job_.positions - (first + unit) % job_.positions);
      }
      for (Assignment left = group.work; left.begin < left.end;) {
        if (const gather::Run run = left.Next(job_); run.level == 0) TakeSteps(group, run);
      }
    }
    Flush();
    for (const Group& group : groups_) {
      if (group.work.target < 0) continue;
      if (job_.levels > 0) MergeChunks(group);
      Store(group);
    }
  }

 private:
  // Neighbouring units with the same steps. `work` is the first one's.
  struct Group {
    Assignment work;
    int unit;
    int count;
  };

  // Some of one unit's steps, in the block.
  struct Piece {
    int unit;
    int at;
    int count;
    Int64 step;
  };

  void TakeSteps(const Group& group, gather::Run run) {
    while (run.begin < run.end) {
      Piece piece = {.unit = group.unit, .at = points_, .count = 1, .step = run.begin};
      if (walk_ == Walk::kPositions) {
        TakeAcross(group, run.begin);
      } else if (walk_ == Walk::kSteps) {
        piece.count = interpreter_.Evaluate(group.work.position, run.begin, run.end - run.begin);
        TakeAlong(piece);
      } else {
        piece.count = static_cast<int>(std::min<Int64>(run.end - run.begin, Interpreter::kBlock));
        if (points_ + piece.count > Interpreter::kBlock) Flush();
        piece.at = std::exchange(points_, points_ + piece.count);
        interpreter_.Pack(piece.at, piece.count, group.work.position, run.begin);
        packed_.push_back(piece);
      }
      run.begin += piece.count;
    }
  }

  void TakeAcross(const Group& group, Int64 step) {
    for (int done = 0; done < group.count;) {
      const int count = interpreter_.Evaluate(group.work.position + done, step, group.count - done);
      for (int lane = 0; lane < lanes_; ++lane) {
        accumulators_->AddAcross(lane * units_ + group.unit + done, count,
                                 interpreter_.Result(lane), step);
      }
      done += count;
    }
  }

  void TakeAlong(const Piece& piece) {
    const int folded = stage_.folds_lanes ? stage_.width : 1;
    const int64_t skipped = int64_t{piece.at} * SizeOf(stage_.ResultDType(0));
    for (int lane = 0; lane < stage_.width; ++lane) {
      accumulators_->AddAlong((folded > 1 ? 0 : lane) * units_ + piece.unit,
                              static_cast<const std::byte*>(interpreter_.Result(lane)) + skipped,
                              piece.count, piece.step * folded + (folded > 1 ? lane : 0), folded);
    }
  }

  void Flush() {
    if (points_ > 0) interpreter_.EvaluatePacked(std::exchange(points_, 0));
    for (const Piece& piece : packed_) TakeAlong(piece);
    packed_.clear();
  }

  // One lane of a group, whose first unit has the partial or the result `at`.
  Stretch StretchOf(const Group& group, int lane, Int64 at) const {
    return {lane * units_ + group.unit, group.count, at * lanes_ + lane, lanes_};
  }

  void MergeChunks(const Group& group) {
    for (Assignment left = group.work; left.begin < left.end;) {
      const gather::Run run = left.Next(job_);
      for (Int64 chunk = run.begin; run.level > 0 && chunk < run.end; ++chunk) {
        const Int64 partial = job_.Partial(run.level, chunk) + left.position;
        for (int lane = 0; lane < lanes_; ++lane) {
          accumulators_->Merge(StretchOf(group, lane, partial), job_.partials);
        }
      }
    }
  }

  void Store(const Group& group) {
    const Int64 taken =
        (group.work.end - group.work.begin) * (stage_.folds_lanes ? stage_.width : 1);
    auto* const results = std::bit_cast<std::byte*>(job_.words()[0]);
    if (taken == 0) {
      const int size = SizeOf(stage_.reduced_dtype);
      for (int i = 0; i < group.count * lanes_; ++i) {
        std::memcpy(results + (group.work.target * lanes_ + i) * size, &job_.fill, size);
      }
      return;
    }
    for (int lane = 0; lane < lanes_; ++lane) {
      const Stretch stretch = StretchOf(group, lane, group.work.target);
      if (job_.level > 0) {
        accumulators_->StorePartials(stretch, job_.partials);
      } else {
        accumulators_->StoreResults(stretch, taken, results);
      }
    }
  }

  const Stage& stage_;
  const Job& job_;
  const Walk walk_;
  const int lanes_;  // Accumulators for each unit. They lie by lane, and then by unit.
  const Assigner assign_;
  Interpreter interpreter_;
  const std::unique_ptr<Accumulators> accumulators_;
  int units_ = 0;
  std::vector<Group> groups_;
  std::vector<Piece> packed_;
  int points_ = 0;  // In the packed pieces.
};

}  // namespace

int64_t UnitsTogether(const Stage& stage, const Job& job) {
  return WalkFor(stage, job) == Walk::kPositions ? kUnitsAtOnce : 1;
}

void ReduceUnits(const Stage& stage, const Job& job, int64_t first, int64_t last) {
  Reduction reduction(stage, job, last - first);
  for (; first < last; first += kUnitsAtOnce) {
    reduction.Run(first, static_cast<int>(std::min<int64_t>(kUnitsAtOnce, last - first)));
  }
}

}  // namespace headrace::cpu
