#include "kernels/gather/plan.h"
#include "server/ops/operations.h"

namespace headrace {

PlanOr PlanStep(const v1::GatherTransformRequest& request, StepInputs& inputs) {
  gather::Request decoded = {.expression = request.expression(),
                             .fill = DecodeNumber(request.fill())};
  ASSIGN_OR_RETURN(decoded.mode, DecodeEnum<gather::IndexMode>("mode", request.mode()));
  for (const v1::GatherTransformRequest::Argument& argument : request.arguments()) {
    if (argument.has_number()) {
      decoded.arguments.push_back({argument.name(), DecodeNumber(argument.number())});
      continue;
    }
    ASSIGN_OR_RETURN(TensorType type, inputs.Add(absl::StrCat("argument ", Quoted(argument.name())),
                                                 argument.tensor()));
    decoded.arguments.push_back({argument.name(), std::move(type)});
  }
  return PlanGather(decoded);
}

}  // namespace headrace
