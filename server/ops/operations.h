// What each operation's file provides: from its request to a plan.
#pragma once

#include <memory>

#include "headrace/v1/service.pb.h"
#include "server/ops/step_inputs.h"

namespace headrace {

using PlanOr = absl::StatusOr<std::unique_ptr<Plan>>;

PlanOr PlanStep(const v1::Im2colRequest& request, StepInputs& inputs);
PlanOr PlanStep(const v1::Col2imRequest& request, StepInputs& inputs);
PlanOr PlanStep(const v1::GatherTransformRequest& request, StepInputs& inputs);
PlanOr PlanStep(const v1::SolveRequest& request, StepInputs& inputs);
PlanOr PlanStep(const v1::ApplyRequest& request, StepInputs& inputs);

// Calls `visit` with the request that `step` holds.
template <typename Visit>
auto VisitRequest(const v1::Step& step, Visit visit) -> decltype(visit(step.im2col())) {
  switch (step.operation_case()) {
    case v1::Step::kIm2Col: return visit(step.im2col());
    case v1::Step::kCol2Im: return visit(step.col2im());
    case v1::Step::kGatherTransform: return visit(step.gather_transform());
    case v1::Step::kSolve: return visit(step.solve());
    case v1::Step::kApply: return visit(step.apply());
    case v1::Step::OPERATION_NOT_SET: break;
  }
  return Invalid("the step has no operation");
}

// Adds to `result` what an Item's report says.
void EncodeReport(const std::any& report, v1::Result& result);

}  // namespace headrace
