// Methods that are written once, and run as a launch per kernel or wholly within one block.
//
// Such a method is a portable struct of vectors:
//
//   struct Steps {
//     Equations equations;
//     double* r;  // The residual, if the method updates one by recurrence; otherwise null.
//     void Refresh(Team& team, const A& a) const;  // Prepares the systems that start afresh.
//     void Step(Team& team, const A& a, const Verdict& verdict) const;
//   };
//
// A Team has Launch(kernel): it is a Stream, or a back end's block of threads that keeps to one
// system. A is the operator, with functions that take a Team: see methods.cc for the plainest.
#pragma once

#include <vector>

#include "kernels/solve/iteration.h"

namespace headrace {

// Replaces the recurrence's residual by the true one in each paused system, and judges it.
template <typename Team, typename Steps, typename A>
HR_PORTABLE void Resume(Team& team, const Steps& steps, const A& a, const StoppingRule& rule) {
  if (steps.r == nullptr) return;
  const Equations& equations = steps.equations;
  a.JudgeResidual(team, equations.systems.Only(Systems::Selection::kPaused), equations.b,
                  equations.x, steps.r, Verdict{rule});
}

// A whole slice in one launch, with a block for each system. A back end may offer it.
template <typename Steps, typename A>
struct SliceInOneLaunch {
  Steps steps;
  A a;
  Slice slice;

  template <typename Team>
  HR_PORTABLE void Run(Team& team, int64_t system) const {
    const SystemState& state = steps.equations.systems.states[system];
    for (int64_t step = 0; step < slice.steps && !state.finished(); ++step) {
      if (state.fresh) steps.Refresh(team, a);
      steps.Step(team, a, slice.VerdictOf(step));
      if (state.paused) Resume(team, steps, a, slice.rule);
    }
  }
};

// Uses SliceInOneLaunch if the pace stops itself.
template <typename Steps, typename A>
class SteppedIteration : public Iteration {
 public:
  SteppedIteration(const Steps& steps, A a, const Pace& pace, std::vector<Buffer> vectors)
      : steps_(steps), a_(std::move(a)), pace_(pace), vectors_(std::move(vectors)) {}

  Pace pace() const override { return pace_; }

  void Start(Stream& stream, const Verdict& verdict) override {
    const Equations& equations = steps_.equations;
    a_.JudgeResidual(stream, equations.systems, equations.b, equations.x, steps_.r, verdict);
  }

  void Advance(Stream& stream, const Slice& slice) override {
    if (pace_.stops_itself) return stream.Launch(SliceInOneLaunch<Steps, A>{steps_, a_, slice});
    steps_.Refresh(stream, a_);
    for (int64_t step = 0; step < slice.steps; ++step) {
      steps_.Step(stream, a_, slice.VerdictOf(step));
    }
    Resume(stream, steps_, a_, slice.rule);
  }

 private:
  const Steps steps_;
  const A a_;
  const Pace pace_;
  const std::vector<Buffer> vectors_;
};

// Allocates a vector for each of the method's pointers, and starts it.
template <typename Steps, typename A>
absl::StatusOr<std::unique_ptr<Iteration>> NewSteppedIteration(Stream& stream, Steps steps, A a,
                                                               const Iteration::Pace& pace) {
  const Extent extent = steps.equations.extent();
  std::vector<Buffer> vectors;
  for (double** vector : steps.Vectors()) {
    ASSIGN_OR_RETURN(vectors.emplace_back(),
                     stream.AllocatePacked(extent.systems * extent.columns * sizeof(double)));
    *vector = vectors.back().as<double>();
  }
  return std::make_unique<SteppedIteration<Steps, A>>(steps, std::move(a), pace,
                                                      std::move(vectors));
}

}  // namespace headrace
