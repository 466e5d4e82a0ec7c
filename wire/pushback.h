// The trailer in which a refusal says when to try again.
#pragma once

#include <grpcpp/client_context.h>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace headrace::wire {

inline constexpr const char* kPushbackTrailer = "grpc-retry-pushback-ms";

// How a call that has ended went, with its trailer if it has one.
absl::Status OutcomeOf(const grpc::Status& status, const grpc::ClientContext& context);

// How long that outcome asks the client to wait; for ever if it invites no retry.
absl::Duration Pushback(const absl::Status& outcome);

}  // namespace headrace::wire
