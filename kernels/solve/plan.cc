#include "kernels/solve/plan.h"

#include "kernels/solve/sweep_task.h"
#include "kernels/solve/tolerance_task.h"

namespace headrace {
namespace {

absl::Status CheckOptions(const SolveOptions& options) {
  const double omega = options.relaxation.omega;
  if (!(omega > 0 && omega < 2))
    return Invalid("omega is ", omega, "; expected above 0 and below 2");
  for (const auto& [name, value] :
       {std::pair("rtol", options.rtol.value_or(0)), std::pair("atol", options.atol)}) {
    if (!(value >= 0 && std::isfinite(value))) {
      return Invalid(name, " is ", value, "; expected a finite number, 0 or more");
    }
  }
  for (const auto& [name, value] :
       {std::pair("sweeps", options.sweeps), std::pair("max_iterations", options.max_iterations)}) {
    if (value.value_or(0) < 0) return Invalid(name, " is ", *value, "; expected 0 or more");
  }
  if (!options.sweeps.has_value()) return absl::OkStatus();
  if (options.rtol.has_value() || options.atol != 0 || options.max_iterations.has_value()) {
    return Invalid("sweeps tests nothing, so it goes with none of rtol, atol and max_iterations");
  }
  if (options.method != Method::kAuto && options.method != Method::kGaussSeidel) {
    return Invalid("sweeps goes only with the methods gauss_seidel and auto");
  }
  return absl::OkStatus();
}

// The type of x: that of b, which has `shape` with or without one more leading axis.
absl::StatusOr<TensorType> SolutionType(const Field& b, const Shape& shape) {
  if (!b.array.has_value()) {
    RETURN_IF_ERROR(b.Check("b", shape));
    return TensorType::Make(DType::kFloat64, shape);
  }
  const TensorType& type = *b.array;
  if (type.dtype() != DType::kFloat32 && type.dtype() != DType::kFloat64) {
    return Invalid("b is ", Name(type.dtype()), "; expected float32 or float64");
  }
  const int64_t extra = type.rank() - std::ssize(shape);
  if (extra < 0 || extra > 1 ||
      !std::equal(shape.begin(), shape.end(), type.shape().begin() + extra)) {
    return Invalid("b has shape ", ToString(type.shape()), "; expected ", ToString(shape),
                   ", or that with one more leading axis");
  }
  return type;
}

}  // namespace

std::unique_ptr<Task> SolvePlan::NewTask() const {
  return options().sweeps.has_value() ? NewSweepTask() : NewToleranceTask();
}

absl::StatusOr<std::unique_ptr<Plan>> PlanSolve(SolveArguments arguments) {
  const SolveOptions& options = arguments.options;
  const OperatorPlan::Summary& a = arguments.a.plan->summary();
  RETURN_IF_ERROR(CheckOptions(options));
  RETURN_IF_ERROR(arguments.a.plan->CheckOptions(options));
  ASSIGN_OR_RETURN(const TensorType x, SolutionType(arguments.b, a.shape));
  const bool x0_for_each = arguments.x0.array.has_value() && arguments.x0.array->rank() == x.rank();
  RETURN_IF_ERROR(arguments.x0.Check("x0", x0_for_each ? x.shape() : a.shape));
  const int64_t systems = x.rank() > std::ssize(a.shape) ? x.shape()[0] : 1;

  const Relaxation& relaxation = options.relaxation;
  const int64_t vector_bytes = options.sweeps.has_value() ? x.bytes() : x.elements() * 8;
  constexpr int64_t kUsualIterations = 1000;
  Plan::Summary summary = {
      .outputs = {x},
      .key = MakeKey("solve", x.dtype(), systems, options.method, options.rtol.value_or(-1),
                     options.atol, options.max_iterations.value_or(-1), options.sweeps.value_or(-1),
                     relaxation.omega, relaxation.direction, relaxation.ordering, options.project) +
             a.key,
      .workspace_bytes = 3 * vector_bytes + systems * kBytesPerSystem,
      .work = static_cast<double>(options.sweeps.value_or(kUsualIterations)) *
              std::max(a.pass_work * static_cast<double>(systems), kLeastPassWork),
  };
  return std::make_unique<SolvePlan>(std::move(summary), std::move(arguments), systems);
}

}  // namespace headrace
