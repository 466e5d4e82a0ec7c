#include "kernels/cpu/gather/reduction.h"

#include <algorithm>
#include <bit>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/gather/accumulators.h"
#include "kernels/cpu/gather/interpreter.h"

namespace headrace::cpu {
namespace {

using gather::Assignment;
using gather::Job;
using gather::Stage;
using Walk = Interpreter::Walk;

constexpr int kUnitsAtOnce = kMaxStretch;

using Assigner = Assignment (*)(const Job&, Int64, gather::Failure&);

Assigner AssignerFor(const Stage& stage) {
  if (!stage.offsets_dtype.has_value()) return gather::Assign<void>;
  return WithElementType(*stage.offsets_dtype, []<typename T>(T) -> Assigner {
    return gather::Assign<std::conditional_t<std::is_integral_v<T>, T, void>>;
  });
}

// Pieces follow the positions if the last axis is long enough, or if the steps are too few.
Walk WalkFor(const Stage& stage, const Job& job) {
  constexpr int kFewSteps = 24;
  if (!job.reduces_rows && job.row * stage.width >= 2 * Interpreter::kShortestRow) {
    return Walk::kPositions;
  }
  return job.UsualLength() < kFewSteps && job.positions >= Interpreter::kShortestRow
             ? Walk::kPositions
             : Walk::kSteps;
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
        accumulators_(AccumulatorsFor(stage)),
        interpreter_(stage, job, walk_, units * std::min<int64_t>(job.length, Interpreter::kBlock),
                     *this) {}

  void Run(int64_t first, int count) {
    accumulators_->Reset(count * lanes_);
    taken_.resize(count);
    chunked_.clear();
    for (int unit = 0; unit < count;) {
      Group group = {unit, 1};
      if (walk_ == Walk::kPositions) {
        group.count =
            std::min<Int64>(count - unit, job_.positions - (first + unit) % job_.positions);
      }
      TakeSteps(group, WorkOf(first + unit));
      unit += group.count;
    }
    interpreter_.Flush();
    for (const Group group : chunked_) MergeChunks(group, WorkOf(first + group.unit));
    Store(first, count);
  }

  // Takes in a block.
  void operator()(const Interpreter* block) const {
    const int folded = stage_.folds_lanes ? stage_.width : 1;
    for (int lane = 0; lane < stage_.width; ++lane) {
      const Feed feed = {block->pieces(), block->Result(lane), lane / folded * units(), folded,
                         lane % folded};
      walk_ == Walk::kPositions ? accumulators_->AddAcross(feed) : accumulators_->AddAlong(feed);
    }
  }

 private:
  // Neighbouring units with the same steps.
  struct Group {
    int unit;
    int count;
  };

  int units() const { return static_cast<int>(taken_.size()); }

  Assignment WorkOf(Int64 unit) { return assign_(job_, unit, interpreter_.failure()); }

  void TakeSteps(Group group, Assignment left) {
    const Int64 taken = (left.end - left.begin) * (stage_.folds_lanes ? stage_.width : 1);
    taken_[group.unit] = taken;
    if (group.count > 1) std::fill_n(&taken_[group.unit], group.count, taken);
    bool has_chunks = false;
    while (left.begin < left.end) {
      const gather::Run run = left.Next(job_);
      if (run.level > 0) {
        has_chunks = true;
      } else if (walk_ == Walk::kSteps) {
        interpreter_.Add(left.position, run.begin, run.end - run.begin, group.unit);
      } else {
        for (Int64 step = run.begin; step < run.end; ++step) {
          interpreter_.Add(left.position, step, group.count, group.unit);
        }
      }
    }
    if (has_chunks) chunked_.push_back(group);
  }

  // One lane of `count` units, of which the first has the partial or the result `at`.
  Stretch StretchOf(int unit, int count, int lane, Int64 at) const {
    return {lane * units() + unit, count, at * lanes_ + lane, lanes_};
  }

  void MergeChunks(Group group, Assignment left) {
    while (left.begin < left.end) {
      const gather::Run run = left.Next(job_);
      for (Int64 chunk = run.begin; run.level > 0 && chunk < run.end; ++chunk) {
        const Int64 partial = job_.Partial(run.level, chunk) + left.position;
        for (int lane = 0; lane < lanes_; ++lane) {
          accumulators_->Merge(StretchOf(group.unit, group.count, lane, partial), job_.partials);
        }
      }
    }
  }

  // Partials and results lie in the order of their units.
  void Store(Int64 first, int count) {
    if (job_.level > 0) {
      for (int lane = 0; lane < lanes_; ++lane) {
        const Int64 partial = job_.Partial(job_.level, 0) + first;
        accumulators_->StorePartials(StretchOf(0, count, lane, partial), job_.partials);
      }
      return;
    }
    // The units before the first segment and after the last have no results.
    const Int64 outside = job_.segments < 0 ? 0 : job_.positions;
    const Int64 begin = std::max(first, outside);
    const Int64 end = std::min(first + count, job_.Units(0) - outside);
    for (int lane = 0; lane < lanes_ && begin < end; ++lane) {
      const auto unit = static_cast<int>(begin - first);
      accumulators_->StoreResults(
          StretchOf(unit, static_cast<int>(end - begin), lane, begin - outside), &taken_[unit],
          job_.fill, std::bit_cast<void*>(job_.words()[0]));
    }
  }

  const Stage& stage_;
  const Job& job_;
  const Walk walk_;
  const int lanes_;  // Accumulators for each unit. They lie by lane, and then by unit.
  const Assigner assign_;
  const std::unique_ptr<Accumulators> accumulators_;
  Interpreter interpreter_;
  std::vector<Int64> taken_;    // How many values each unit's accumulators stand for.
  std::vector<Group> chunked_;  // The groups that have chunks to merge.
};

}  // namespace

int64_t UnitsTogether(const Stage& stage, const Job& job) {
  return WalkFor(stage, job) == Walk::kPositions ? kUnitsAtOnce : 1;
}

void ReduceUnits(const Stage& stage, const Job& job, int64_t first, int64_t last) {
  Reduction reduction(stage, job, last - first);
  while (first < last) {
    // Units with the same steps stay together, if they fit.
    const int64_t most = std::min<int64_t>(first + kUnitsAtOnce, last);
    const int64_t whole = most - most % job.positions;
    const int64_t end = whole > first ? whole : most;
    reduction.Run(first, static_cast<int>(end - first));
    first = end;
  }
}

}  // namespace headrace::cpu
