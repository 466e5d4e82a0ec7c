#include "kernels/gather/plan.h"
#include "server/ops/operations.h"

namespace headrace {
namespace {

// The value of one integer element, if those are its bytes.
std::optional<absl::int128> DecodeInteger(DType dtype, const absl::Cord& bytes) {
  if (!IsInteger(dtype) || std::cmp_not_equal(bytes.size(), SizeOf(dtype))) return std::nullopt;
  uint64_t bits = 0;
  Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(&bits));
  const absl::int128 range = absl::int128(1) << 8 * SizeOf(dtype);
  return KindOf(dtype) == DTypeKind::kSigned && bits >= range / 2 ? bits - range : bits;
}

}  // namespace

PlanOr PlanStep(const v1::GatherTransformRequest& request, StepInputs& inputs) {
  gather::Request decoded = {.expression = request.expression(),
                             .fill = DecodeNumber(request.fill())};
  ASSIGN_OR_RETURN(decoded.mode, DecodeEnum<gather::IndexMode>("mode", request.mode()));
  decoded.arguments.reserve(request.arguments().size());
  for (const v1::GatherTransformRequest::Argument& argument : request.arguments()) {
    if (argument.has_number()) {
      decoded.arguments.push_back({argument.name(), DecodeNumber(argument.number())});
      continue;
    }
    absl::StatusOr<TensorType> type = inputs.Add(argument.tensor());
    if (!type.ok()) return Within("argument " + Quoted(argument.name()), type.status());
    const auto integer = type->rank() == 0
                             ? DecodeInteger(type->dtype(), inputs.InlineBytes(argument.tensor()))
                             : std::nullopt;
    decoded.arguments.push_back({argument.name(), *std::move(type), integer});
  }
  return PlanGather(decoded);
}

}  // namespace headrace
