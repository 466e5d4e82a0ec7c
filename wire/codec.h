// Protobuf messages whose bulk bytes are never copied.
//
// Protobuf would copy a tensor's bytes once to parse them and once to serialise them. Here every
// `bytes` field named `data` is held apart from its message, which has a short token in its place.
// What crosses the wire is ordinary Protobuf.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace headrace::wire {

// The bulk bytes of one message.
class Payloads {
 public:
  // Returns the token to put in the `data` field.
  std::string Add(absl::Cord bytes);

  // The bytes for a token from Add; none for an unset field.
  absl::Cord Get(const std::string& token) const;

 private:
  std::vector<absl::Cord> cords_;
};

// Bounds on everything in a message but its bulk bytes, since a few megabytes of empty fields
// would parse into hundreds.
struct DecodeLimits {
  int64_t fields = std::numeric_limits<int64_t>::max();
  int64_t bytes = std::numeric_limits<int64_t>::max();
};

// INVALID_ARGUMENT if `bytes` are no such message, and RESOURCE_EXHAUSTED past a limit.
absl::Status Decode(const absl::Cord& bytes, google::protobuf::Message& message, Payloads& payloads,
                    DecodeLimits limits = {});

absl::Cord Encode(const google::protobuf::Message& message, const Payloads& payloads = {});

}  // namespace headrace::wire
