#include "wire/pushback.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "wire/byte_buffer.h"

namespace headrace::wire {

absl::Status OutcomeOf(const grpc::Status& status, const grpc::ClientContext& context) {
  absl::Status outcome = FromGrpcStatus(status);
  if (outcome.ok()) return outcome;
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto found = trailers.find(kPushbackTrailer); found != trailers.end()) {
    outcome.SetPayload(kPushbackTrailer,
                       absl::Cord(std::string(found->second.begin(), found->second.end())));
  }
  return outcome;
}

absl::Duration Pushback(const absl::Status& outcome) {
  const auto text = outcome.GetPayload(kPushbackTrailer);
  uint32_t milliseconds = 0;
  return text.has_value() && absl::SimpleAtoi(std::string(*text), &milliseconds)
             ? absl::Milliseconds(std::max(milliseconds, 1U))
             : absl::InfiniteDuration();
}

}  // namespace headrace::wire
