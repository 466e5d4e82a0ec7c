// The methods that read, renew and free what is stored.
#pragma once

#include "headrace/v1/service.pb.h"
#include "server/ops/call.h"

namespace headrace {

absl::Status Download(Services& services, const std::shared_ptr<Call>& call,
                      const absl::Cord& request);
absl::Status Free(Services& services, const std::shared_ptr<Call>& call, const absl::Cord& request);
absl::Status Renew(Services& services, const std::shared_ptr<Call>& call,
                   const absl::Cord& request);

// The bytes [begin, end) of a tensor.
struct Part {
  int64_t begin;
  int64_t end;
};

// `message.part`, or else the whole of `type`.
template <typename Message>
absl::StatusOr<Part> DecodePart(const Message& message, const TensorType& type) {
  if (!message.has_part()) return Part{0, type.bytes()};
  const int64_t offset = message.part().offset_bytes();
  const int64_t size = message.part().size_bytes();
  if (offset >= 0 && size >= 0 && size <= type.bytes() - offset) return Part{offset, offset + size};
  return Invalid("part is ", size, " bytes from ", offset, "; expected a run within the ",
                 type.bytes(), " bytes of ", type.ToString());
}

}  // namespace headrace
