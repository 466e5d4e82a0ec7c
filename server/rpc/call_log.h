// The log's line for a call.
#pragma once

#include <grpcpp/server_context.h>

#include "server/ops/call.h"

namespace headrace {

struct EndedCall {
  absl::string_view operation;
  const absl::Status& status;
  absl::Duration duration;
  const Caller& caller;
  const CallWork& work;
  const grpc::ServerContext& context;
};

// Logs a call that took `slow` or longer, or failed through the server's fault, and at the debug
// level any other. A call that is not logged costs two comparisons and a load.
void LogCall(const EndedCall& call, absl::Duration slow);

}  // namespace headrace
