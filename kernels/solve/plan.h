// Plans for solves.
#pragma once

#include <memory>

#include "kernels/backend/plan.h"
#include "kernels/backend/setup_cache.h"
#include "kernels/solve/operator.h"

namespace headrace {

struct OperatorRef {
  std::shared_ptr<const OperatorPlan> plan;
  std::shared_ptr<SetupCache> cache;  // Only a stored operator has one.
};

struct SolveArguments {
  OperatorRef a;
  Field b;
  Field x0;
  SolveOptions options;
};

// The inputs are the arrays that the arguments' fields point to. One output, x, and a SolveReport.
// Calls share a launch if they differ only in b, x0 and the values on the walls.
absl::StatusOr<std::unique_ptr<Plan>> PlanSolve(SolveArguments arguments);

class SolvePlan : public Plan {
 public:
  SolvePlan(Summary summary, SolveArguments arguments, int64_t systems)
      : Plan(std::move(summary)), arguments_(std::move(arguments)), systems_(systems) {}

  std::unique_ptr<Task> NewTask() const override;

  const SolveArguments& arguments() const { return arguments_; }
  const SolveOptions& options() const { return arguments_.options; }
  const OperatorPlan& a() const { return *arguments_.a.plan; }
  DType dtype() const { return summary().outputs[0].dtype(); }
  int64_t systems() const { return systems_; }
  int64_t unknowns() const { return *CountElements(a().summary().shape); }

 private:
  const SolveArguments arguments_;
  const int64_t systems_;
};

}  // namespace headrace
