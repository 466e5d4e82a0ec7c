// Making and passing on absl::Status.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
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

// `status` with "`context`: " before its message.
inline absl::Status Within(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

// A caller's text as it may appear in a message: in quotes, escaped and cut short.
inline std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 64;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...'" : "'");
}

}  // namespace headrace
