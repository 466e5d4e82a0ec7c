// Making and passing on absl::Status.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status returned = (expression); !returned.ok()) return returned; \
  } while (false)

#define HR_JOIN_EXPANDED(a, b) a##b
#define HR_JOIN(a, b) HR_JOIN_EXPANDED(a, b)

// `target` may be a declaration: ASSIGN_OR_RETURN(const int size, Measure()).
#define ASSIGN_OR_RETURN(target, ...)                                               \
  auto HR_JOIN(result_, __LINE__) = (__VA_ARGS__);                                  \
  if (!HR_JOIN(result_, __LINE__).ok()) return HR_JOIN(result_, __LINE__).status(); \
  target = *std::move(HR_JOIN(result_, __LINE__))

namespace headrace {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// RESOURCE_EXHAUSTED for a request that can never be served as it stands.
template <typename... Parts>
absl::Status OverLimit(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts..., "; a retry cannot help"));
}

// RESOURCE_EXHAUSTED for one that lacks what others are using just now.
absl::Status Shortage(absl::string_view what);
bool IsShortage(const absl::Status& status);

// `status` with "`context`: " before its message.
absl::Status Within(absl::string_view context, const absl::Status& status);

// A caller's text as it may appear in a message: in quotes, escaped and cut short.
std::string Quoted(absl::string_view text);

}  // namespace headrace
