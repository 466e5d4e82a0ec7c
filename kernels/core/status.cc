#include "kernels/core/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"

namespace headrace {

constexpr absl::string_view kShortagePayload = "headrace/shortage";

absl::Status Shortage(absl::string_view what) {
  absl::Status status = absl::ResourceExhaustedError(absl::StrCat(what, "; a retry can help"));
  status.SetPayload(kShortagePayload, absl::Cord());
  return status;
}

bool IsShortage(const absl::Status& status) {
  return status.GetPayload(kShortagePayload).has_value();
}

absl::Status Within(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status within(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& payload) { within.SetPayload(name, payload); });
  return within;
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 64;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...'" : "'");
}

}  // namespace headrace
