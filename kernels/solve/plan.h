// Plans for solves and products.
#pragma once

#include <memory>
#include <optional>
#include <vector>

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

  // None, or a pair for each axis. A value replaces the operator's own.
  std::vector<std::array<std::optional<Field>, 2>> boundary_values;
};

// The inputs are the arrays that the arguments' fields point to. One output, x, and a SolveReport.
// Calls share a launch if they differ only in b, x0 and the values on the walls.
absl::StatusOr<std::unique_ptr<Plan>> PlanSolve(SolveArguments arguments);

// One output, A x.
absl::StatusOr<std::unique_ptr<Plan>> PlanApply(OperatorRef a, const Field& x);

// The plan of either. A product's x stands in the place of b.
class SolvePlan : public Plan {
 public:
  struct Details {
    SolveArguments arguments;
    WallValues wall_values;
    Use use;
    std::unique_ptr<Task> (*new_task)();
  };

  SolvePlan(Summary summary, Details details, int64_t systems)
      : Plan(std::move(summary)), details_(std::move(details)), systems_(systems) {}

  std::unique_ptr<Task> NewTask() const override { return details_.new_task(); }

  const SolveArguments& arguments() const { return details_.arguments; }
  const SolveOptions& options() const { return arguments().options; }
  const OperatorPlan& a() const { return *arguments().a.plan; }
  const WallValues& wall_values() const { return details_.wall_values; }
  const Use& use() const { return details_.use; }
  DType dtype() const { return summary().outputs[0].dtype(); }
  int64_t systems() const { return systems_; }
  int64_t unknowns() const { return *CountElements(a().summary().shape); }

 private:
  const Details details_;
  const int64_t systems_;
};

}  // namespace headrace
