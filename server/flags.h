// The server's command line and environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "server/rpc/access_files.h"
#include "server/telemetry/log.h"

namespace headrace {

struct Flags {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";
  std::string devices = "auto";
  std::optional<int64_t> host_memory_bytes;
  std::optional<int64_t> device_memory_bytes;
  double lease_seconds = 600;
  double time_limit_seconds = 600;
  double stall_seconds = 30;
  int max_connections = 4096;
  double drain_delay_seconds = 0;
  double drain_grace_seconds = 3;
  AccessFiles access;
  bool insecure = false;
  LogFormat log_format = LogFormat::kText;
  LogLevel log_level = LogLevel::kInfo;
  double slow_call_seconds = 1;
  bool probe = false;
  std::string probe_cert;
  std::string probe_key;
};

// The flags, or the status to exit with once help or a mistake has been printed.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace headrace
