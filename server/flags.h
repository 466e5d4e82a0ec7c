// The server's command line and environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

namespace headrace {

struct Flags {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";
  std::string devices = "auto";
  int64_t host_memory_bytes = int64_t{8} << 30;
  std::optional<int64_t> device_memory_bytes;
  double lease_seconds = 600;
  double time_limit_seconds = 600;
  double drain_seconds = 30;
  bool insecure = false;
};

// The flags, or the status to exit with once help or a mistake has been printed.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace headrace
