#include "kernels/solve/methods.h"

#include "kernels/solve/bicgstab.h"
#include "kernels/solve/gauss_seidel.h"

namespace headrace {
namespace {

// An Operator as the methods' steps want it.
struct Preconditioned {
  const Operator* a;
  Preconditioner preconditioner;

  void Apply(Stream& stream, Systems systems, const double* x, double* y) const {
    a->Apply(stream, systems, DType::kFloat64, x, y);
  }
  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const double* b, double* x, double* spare) const {
    a->Sweep(stream, systems, relaxation, count, {DType::kFloat64, b, x, x, spare});
  }
  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x, double* r,
                     const Verdict& verdict) const {
    a->JudgeResidual(stream, systems, b, x, r, verdict);
  }
  void Precondition(Stream& stream, Systems systems, const double* r, double* z) const {
    preconditioner.apply(stream, systems, r, z);
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Iteration>> NewGaussSeidel(Stream& stream, const Operator& a,
                                                          const Relaxation& relaxation,
                                                          const Equations& equations) {
  const GaussSeidelSteps steps = {equations, relaxation};
  return NewSteppedIteration(stream, steps, Preconditioned{&a}, steps.Pace());
}

absl::StatusOr<std::unique_ptr<Iteration>> NewBicgstab(Stream& stream, const Operator& a,
                                                       Preconditioner preconditioner,
                                                       const Equations& equations) {
  const Iteration::Pace pace = BicgstabSteps::Pace(preconditioner.passes);
  return NewSteppedIteration(stream, BicgstabSteps{equations},
                             Preconditioned{&a, std::move(preconditioner)}, pace);
}

}  // namespace headrace
