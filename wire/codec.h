// Protobuf messages whose bulk bytes are never copied.
//
// Protobuf would copy a tensor's bytes once to parse them and once to serialise them. Here every
// `bytes` field named `data` is held apart from its message, which has a short token in its place.
// What crosses the wire is ordinary Protobuf.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/message.h>

#include <array>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/container/inlined_vector.h"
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

  bool empty() const { return cords_.empty(); }

 private:
  absl::InlinedVector<absl::Cord, 4> cords_;
};

// A message whose parts come from one arena, which for a small message lies within this.
template <typename Message>
class Local {
 public:
  Message& operator*() { return message_; }
  Message* operator->() { return &message_; }

 private:
  alignas(std::max_align_t) std::array<char, 2048> first_block_;
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  Message& message_ = *Message::default_instance().New(&arena_);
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
