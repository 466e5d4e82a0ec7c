#include "server/telemetry/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"

namespace headrace {
namespace {

std::atomic<LogFormat> log_format = LogFormat::kText;

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels[static_cast<size_t>(level)];
}

std::string ToJson(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

LogWriter::LogWriter(LogFormat format, LogLevel least) {
  const std::string time = "%Y-%m-%dT%H:%M:%S.%fZ";
  const auto logger = spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("headrace");
  logger->set_pattern(format == LogFormat::kJson ? R"({"time":")" + time + R"(","level":"%l",%v})"
                                                 : time + " %l %v",
                      spdlog::pattern_time_type::utc);
  logger->set_level(ToSpdlog(least));
  log_format = format;
  spdlog::set_default_logger(logger);
}

// The thread writes what is waiting before it ends. The logger stays, silent, for gRPC's threads.
LogWriter::~LogWriter() {
  spdlog::set_level(spdlog::level::off);
  spdlog::details::registry::instance().set_tp(nullptr);
}

bool IsLogged(LogLevel level) { return spdlog::should_log(ToSpdlog(level)); }

void Log(LogLevel level, absl::string_view message, const std::vector<LogField>& fields) {
  const bool json = log_format == LogFormat::kJson;
  const std::string quoted = ToJson(std::string(message));
  std::string line = json ? R"("message":)" + quoted : quoted.substr(1, quoted.size() - 2);
  for (const auto& [name, value] : fields) {
    absl::StrAppend(&line, json ? ",\"" : " ", name, json ? "\":" : "=",
                    std::visit([](const auto& held) { return ToJson(held); }, value));
  }
  spdlog::log(ToSpdlog(level), "{}", line);
}

}  // namespace headrace
