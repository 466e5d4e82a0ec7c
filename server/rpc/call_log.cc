#include "server/rpc/call_log.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "server/telemetry/log.h"

namespace headrace {
namespace {

constexpr size_t kLongestText = 200;

absl::string_view Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// W3C Trace Context's header is VERSION-TRACE-PARENT-FLAGS, with a trace id of 32 hex digits.
absl::string_view TraceId(absl::string_view traceparent) {
  const std::vector<absl::string_view> parts = absl::StrSplit(traceparent, absl::MaxSplits('-', 3));
  const bool valid = parts.size() == 4 && parts[1].size() == 32 &&
                     std::ranges::all_of(parts[1], absl::ascii_isxdigit);
  return valid ? parts[1] : "";
}

double RoundedSeconds(absl::Duration duration) {
  return static_cast<double>(absl::ToInt64Microseconds(duration)) / 1e6;
}

std::vector<LogField> FieldsOf(const EndedCall& call) {
  std::vector<LogField> fields = {{"op", std::string(call.operation)},
                                  {"code", absl::StatusCodeToString(call.status.code())},
                                  {"seconds", RoundedSeconds(call.duration)}};
  const auto add_text = [&](const char* name, absl::string_view text) {
    if (!text.empty()) fields.push_back({name, std::string(text.substr(0, kLongestText))});
  };
  add_text("request_id", Header(call.context, "x-request-id"));
  add_text("trace_id", TraceId(Header(call.context, "traceparent")));
  add_text("caller", call.caller.name);
  add_text("peer", call.context.peer());
  // Other messages may quote the caller's data.
  if (absl::IsInternal(call.status)) add_text("error", call.status.message());
  if (const CallWork& work = call.work; work.device != nullptr) {
    fields.insert(fields.end(), {{"device", work.device->name()},
                                 {"steps", work.steps},
                                 {"queue_seconds", RoundedSeconds(work.longest.queue)},
                                 {"upload_seconds", RoundedSeconds(work.longest.upload)},
                                 {"compute_seconds", RoundedSeconds(work.longest.compute)},
                                 {"download_seconds", RoundedSeconds(work.longest.download)}});
  }
  return fields;
}

}  // namespace

void LogCall(const EndedCall& call, absl::Duration slow) {
  const auto log = [&](LogLevel level, absl::string_view message) {
    if (IsLogged(level)) Log(level, message, FieldsOf(call));
  };
  if (absl::IsInternal(call.status)) return log(LogLevel::kError, "failed call");
  if (call.duration >= slow) return log(LogLevel::kWarning, "slow call");
  log(LogLevel::kDebug, "call");
}

}  // namespace headrace
