// Flexible CG around a multigrid cycle.
#pragma once

#include "kernels/solve/grid/krylov_kernels.h"
#include "kernels/solve/grid/multigrid.h"

namespace headrace::grid {

// The work of a V-cycle, and of a whole iteration of CG, in sweeps.
inline constexpr double kCyclePasses = 3;
inline constexpr double kCgPasses = 6;

// Only b and x are float64. Each residual is worked out afresh from them, so it is the true one,
// and rounding in the float32 vectors costs a little speed of convergence but no accuracy. Outside
// the cycle an iteration moves 60 bytes a cell, in three passes.
//
// The CG of matrices shares only its name and the stopping rule. That one needs an exact, fixed
// preconditioner, whose triangular solves double as its product, and it keeps r by recurrence.
template <typename Assembly>
class MultigridCg : public Iteration {
 public:
  // `direction` has a float32 for each unknown. `a` must outlive the iteration.
  MultigridCg(const Assembly& a, Cycle cycle, Buffer direction, const Equations& equations)
      : a_(a), cycle_(std::move(cycle)), direction_(std::move(direction)), equations_(equations) {}

  Pace pace() const override { return {.passes = kCgPasses}; }

  void Start(Stream& stream, const Verdict& verdict) override {
    stream.Zero(direction_.data(), direction_.size());
    if (const Systems systems = equations_.systems; cycle_.has_sealed_regions()) {
      stream.Launch(DoubtFirstIterates{{{.systems = systems.count}, systems}});
    }
    Judge(stream, verdict);
  }

  void Advance(Stream& stream, const Slice& slice) override {
    const Systems systems = equations_.systems;
    auto* const p = direction_.as<float>();
    for (int64_t step = 0; step < slice.steps; ++step) {
      cycle_.Run(stream, systems);
      stream.Launch(ChooseStep<decltype(a_.narrow)>{ByStacks(a_.narrow, systems), a_.unit,
                                                    cycle_.b(), cycle_.x(), p});
      const TakeStep take = {{equations_.extent(), systems}, cycle_.x(), p, equations_.x};
      cycle_.has_sealed_regions() ? stream.Launch(TakeDoubtedStep{take}) : stream.Launch(take);
      Judge(stream, slice.VerdictOf(step));
    }
  }

 private:
  void Judge(Stream& stream, const Verdict& verdict) const {
    const auto& [systems, unknowns, b, x] = equations_;
    stream.Launch(JudgeStencilResidual<decltype(a_.wide)>{ByStacks(a_.wide, systems), b, x, verdict,
                                                          nullptr, cycle_.b()});
  }

  const Assembly& a_;
  const Cycle cycle_;
  const Buffer direction_;
  const Equations equations_;
};

}  // namespace headrace::grid
