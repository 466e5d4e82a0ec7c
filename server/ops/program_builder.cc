#include "server/ops/program_builder.h"

#include "server/ops/operations.h"

namespace headrace {
namespace {

using Role = Slot::Role;

// What tensors' data may fill of a reply. The rest is for its structure.
constexpr int64_t kMostReplyDataBytes = kMaxMessageBytes - (4 << 20);

absl::Status ReplyTooLarge(int64_t bytes) {
  return OverLimit("the reply would hold ", FormatBytes(bytes), " of data, and its limit is ",
                   FormatBytes(kMostReplyDataBytes),
                   ", so set delivery.keep and fetch the output with Download");
}

}  // namespace

absl::Status ProgramBuilder::Add(const v1::Step& step) {
  const size_t number = program_.steps.size();
  const auto* field = v1::Step::descriptor()->FindFieldByNumber(step.operation_case());
  const absl::string_view operation =
      field == nullptr ? "none" : absl::string_view(field->name().data(), field->name().size());
  const absl::Status status = VisitRequest(step, [&](const auto& request) {
    StepInputs inputs(program_, payloads_, store_, caller_.name);
    ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, PlanStep(request, inputs));
    const auto first_output = static_cast<int>(program_.slots.size());
    RETURN_IF_ERROR(AddOutputs(*plan, request.delivery(), step.fetch()));
    program_.steps.push_back({operation, std::move(plan), inputs.slots(), first_output});
    return absl::OkStatus();
  });
  return program_.InStep(number, operation, status);
}

absl::Status ProgramBuilder::AddOutputs(const Plan& plan, const v1::Delivery& delivery,
                                        bool fetch) {
  const auto step = static_cast<int>(program_.steps.size());
  for (const TensorType& type : plan.summary().outputs) {
    const int64_t reply_bytes = reply_bytes_ + type.bytes();
    const bool overflows =
        delivery.store_above_bytes() > 0 &&
        reply_bytes > std::min(delivery.store_above_bytes(), kMostReplyDataBytes);
    Role role = Role::kTemporary;
    if (delivery.keep() || (fetch && overflows)) {
      role = Role::kKept;
      ASSIGN_OR_RETURN(const std::string key, Store::KeyOrRandom(delivery.key()));
      ids_.push_back(store_.IdFor(key, absl::StrCat(program_.slots.size())));
    } else if (fetch) {
      role = Role::kFetched;
      reply_bytes_ = reply_bytes;
      if (reply_bytes > kMostReplyDataBytes) return ReplyTooLarge(reply_bytes);
    }
    program_.slots.push_back({.role = role, .bytes = type.bytes(), .producer = step});
  }
  return absl::OkStatus();
}

}  // namespace headrace
