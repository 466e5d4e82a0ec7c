// The server's log: one line an event on standard error, as text or as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"

namespace headrace {

enum class LogFormat : uint8_t { kText, kJson };
enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };

struct LogField {
  const char* name;
  std::variant<std::string, int64_t, double> value;
};

// While one lives, lines are written by a thread of their own, so that a stalled reader holds up
// no call: past a few thousand waiting lines, the oldest are dropped. gRPC's lines join them.
class LogWriter {
 public:
  LogWriter(LogFormat format, LogLevel least);
  LogWriter(const LogWriter&) = delete;
  ~LogWriter();
};

bool IsLogged(LogLevel level);

// All text is escaped to printable ASCII, so none can break its line or forge another. Thread-safe.
void Log(LogLevel level, absl::string_view message, const std::vector<LogField>& fields = {});

}  // namespace headrace
