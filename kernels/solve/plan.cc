#include "kernels/solve/plan.h"

#include "kernels/solve/apply_task.h"
#include "kernels/solve/sweep_task.h"
#include "kernels/solve/tolerance_task.h"

namespace headrace {
namespace {

absl::Status CheckOptions(const SolveOptions& options) {
  const double omega = options.relaxation.omega;
  if (!(omega > 0 && omega < 2)) {
    return Invalid("omega is ", omega, "; expected above 0 and below 2");
  }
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

// The type of the result: that of `given`, which has `shape` with or without one more leading axis.
absl::StatusOr<TensorType> ResultType(absl::string_view name, const Field& given,
                                      const Shape& shape) {
  if (!given.array.has_value()) {
    RETURN_IF_ERROR(given.Check(name, shape));
    return TensorType::Make(DType::kFloat64, shape);
  }
  const TensorType& type = *given.array;
  if (type.dtype() != DType::kFloat32 && type.dtype() != DType::kFloat64) {
    return Invalid(name, " is ", Name(type.dtype()), "; expected float32 or float64");
  }
  const int64_t extra = type.rank() - std::ssize(shape);
  if (extra < 0 || extra > 1 ||
      !std::equal(shape.begin(), shape.end(), type.shape().begin() + extra)) {
    return Invalid(name, " has shape ", ToString(type.shape()), "; expected ", ToString(shape),
                   ", or that with one more leading axis");
  }
  return type;
}

// The operator's own, less those that the call replaces.
absl::StatusOr<WallValues> WallValuesOf(const SolveArguments& arguments) {
  const OperatorPlan::Summary& a = arguments.a.plan->summary();
  const auto& given = arguments.boundary_values;
  if (!given.empty() && given.size() != a.shape.size()) {
    return Invalid("boundary_values has ", given.size(), " pairs; expected one for each axis of ",
                   ToString(a.shape));
  }
  WallValues values = a.wall_values;
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    Shape face = a.shape;
    face.erase(face.begin() + axis);
    for (int side = 0; side < 2; ++side) {
      const std::optional<Field>& value = given[axis][side];
      if (!value.has_value()) continue;
      const std::string name = absl::StrCat("boundary_values[", axis, "][", side, "]");
      if (!a.has_walls[axis] && !value->IsZero()) {
        return Invalid(name, " is set, but a periodic axis or a matrix has no walls; leave it out");
      }
      RETURN_IF_ERROR(value->Check(name, face));
      values[axis][side] = *value;
    }
  }
  return values;
}

// Only a stored operator, or one made of constants, is known to equal another call's.
std::string KeyWith(const OperatorRef& a, const std::string& key) {
  const std::string& constants = a.plan->summary().key;
  if (a.cache != nullptr) {
    return MakeKey(key + "stored", reinterpret_cast<uintptr_t>(a.cache.get()));
  }
  return constants.empty() ? "" : key + constants;
}

// What a call takes beside the operator's set-up.
struct Cost {
  int64_t vector_bytes;
  int64_t bytes_per_system;
  double passes;
};

std::unique_ptr<Plan> MakePlan(SolvePlan::Details details, const TensorType& result,
                               const std::string& key, const Cost& cost) {
  const OperatorRef& a = details.arguments.a;
  const OperatorPlan::Summary& about = a.plan->summary();
  const int64_t systems = result.rank() > std::ssize(about.shape) ? result.shape()[0] : 1;
  const OperatorPlan::Needs needs = a.plan->NeedsFor(details.use);
  Plan::Summary summary = {
      .outputs = {result},
      .key = KeyWith(a, MakeKey(key, result.dtype(), systems)),
      .workspace_bytes = needs.setup_bytes + cost.vector_bytes +
                         systems * (kBytesPerSystem + needs.pass_bytes + cost.bytes_per_system),
      .work =
          cost.passes * std::max(about.pass_work * static_cast<double>(systems), kLeastPassWork),
  };
  return std::make_unique<SolvePlan>(std::move(summary), std::move(details), systems);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> PlanSolve(SolveArguments arguments) {
  const SolveOptions options = arguments.options;
  const OperatorPlan& a = *arguments.a.plan;
  const Shape& shape = a.summary().shape;
  RETURN_IF_ERROR(CheckOptions(options));
  RETURN_IF_ERROR(a.CheckOptions(options));
  ASSIGN_OR_RETURN(const TensorType x, ResultType("b", arguments.b, shape));
  const bool x0_for_each = arguments.x0.array.has_value() && arguments.x0.array->rank() == x.rank();
  RETURN_IF_ERROR(arguments.x0.Check("x0", x0_for_each ? x.shape() : shape));
  ASSIGN_OR_RETURN(const WallValues wall_values, WallValuesOf(arguments));

  const Relaxation& relaxation = options.relaxation;
  const std::string key =
      MakeKey("solve", options.method, options.rtol.value_or(-1), options.atol,
              options.max_iterations.value_or(-1), options.sweeps.value_or(-1), relaxation.omega,
              relaxation.direction, relaxation.ordering, options.project);
  if (options.sweeps.has_value()) {
    const Use use = {Method::kGaussSeidel, relaxation.ordering};
    return MakePlan({std::move(arguments), wall_values, use, NewSweepTask}, x, key,
                    {3 * x.bytes(), 0, static_cast<double>(*options.sweeps)});
  }
  const Use use = {options.method, relaxation.ordering};
  const OperatorPlan::Needs needs = a.NeedsFor(use);
  return MakePlan({std::move(arguments), wall_values, use, NewToleranceTask}, x, key,
                  {3 * x.elements() * int64_t{sizeof(double)}, needs.system_bytes, needs.passes});
}

absl::StatusOr<std::unique_ptr<Plan>> PlanApply(OperatorRef a, const Field& x) {
  ASSIGN_OR_RETURN(const TensorType y, ResultType("x", x, a.plan->summary().shape));
  return MakePlan({.arguments = {.a = std::move(a), .b = x},
                   .use = {.products_only = true},
                   .new_task = NewApplyTask},
                  y, "apply", {2 * y.bytes(), 0, 1});
}

}  // namespace headrace
