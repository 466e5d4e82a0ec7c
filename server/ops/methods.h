// Which handler serves which method of headrace.v1.Compute.
#pragma once

#include <string>
#include <vector>

#include "server/ops/call.h"

namespace headrace {

struct RpcMethod {
  std::string label;  // In metrics: "gather_transform".
  bool starts_work;   // Otherwise it is served even during a drain.
  Handler handler;
};

// In the order of the service's descriptor.
std::vector<RpcMethod> ComputeMethods();
std::vector<std::string> OperationLabels();

}  // namespace headrace
