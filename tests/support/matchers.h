// Assertions on statuses.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "absl/status/statusor.h"

namespace headrace::testing {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "is OK") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P2(FailsWith, code, text,
           "is " + absl::StatusCodeToString(code) + " and says '" + std::string(text) + "'") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code &&
         std::string(StatusOf(arg).message()).find(text) != std::string::npos;
}

inline auto IsInvalid(const std::string& text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, text);
}

// The value of a result that the test cannot go on without.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

}  // namespace headrace::testing
