// The path of every compute call: from a request to a program, and from its results to a reply.
#pragma once

#include "headrace/v1/service.pb.h"
#include "server/ops/call.h"

namespace headrace {

// One step's call, which is a Run of that step.
struct SingleStep {
  const google::protobuf::FieldDescriptor* operation;  // Its field in v1::Step.

  // Makes the call's last message, if that is not the result itself.
  std::function<absl::Cord(v1::Result&, const wire::Payloads&)> encode;
  std::function<void(const std::any&)> observer;
};

absl::Status RunSingleStep(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& request, SingleStep how);

Handler SingleStepHandler(const std::string& operation);

absl::Status Run(Services& services, const std::shared_ptr<Call>& call, const absl::Cord& request);

}  // namespace headrace
