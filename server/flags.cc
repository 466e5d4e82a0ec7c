#include "server/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace headrace {
namespace {

std::string CheckAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = -1;
  const bool has_port =
      colon != std::string::npos && absl::SimpleAtoi(address.substr(colon + 1), &port);
  return has_port && colon > 0 && port >= 0 && port <= 65535 ? ""
                                                             : "expected HOST:PORT, got " + address;
}

bool IsLoopback(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && CLI::ValidIPV4(host).empty());
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Serves im2col, gather-transform and Gauss-Seidel solves over gRPC.",
               "headrace-server");
  app.set_version_flag("--version", HR_VERSION);
  const CLI::Validator address(CheckAddress, "HOST:PORT");
  const CLI::AsSizeValue size(/*kb_is_1000=*/true);
  const CLI::Range seconds(0.001, 1e9);

  app.add_option("--listen", flags.listen, "Where to serve gRPC; port 0 picks a free one")
      ->check(address)
      ->capture_default_str();
  app.add_option("--metrics-listen", flags.metrics_listen, "Where to serve /metrics")
      ->check(address)
      ->capture_default_str();
  app.add_option(
         "--devices", flags.devices,
         "auto (every GPU, or the CPU if there is none), cpu, or a list such as cuda:0,cuda:1")
      ->capture_default_str();
  app.add_option("--host-memory", flags.host_memory_bytes,
                 "Host memory for calls in flight and spilled tensors")
      ->transform(size)
      ->type_name("")
      ->default_str("8GiB");
  app.add_option(
         "--device-memory", flags.device_memory_bytes,
         "Memory to use on each device. By default 90% of what a GPU has free; the CPU shares "
         "--host-memory")
      ->transform(size)
      ->type_name("");
  app.add_option("--lease-seconds", flags.lease_seconds,
                 "How long stored data outlives its last use or renewal")
      ->check(seconds)
      ->capture_default_str();
  app.add_option("--time-limit-seconds", flags.time_limit_seconds, "How long one call may compute")
      ->check(seconds)
      ->capture_default_str();
  app.add_option("--drain-seconds", flags.drain_seconds,
                 "How long accepted calls may take after SIGTERM")
      ->check(seconds)
      ->capture_default_str();
  app.add_flag("--insecure", flags.insecure,
               "Serve gRPC beyond loopback, unencrypted and to anyone");

  for (CLI::Option* option : app.get_options()) {
    const std::string& name = option->get_single_name();
    if (name == "help" || name == "version") continue;
    option->envname("HEADRACE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
  }
  try {
    app.parse(argc, argv);
    if (!IsLoopback(flags.listen) && !flags.insecure) {
      throw CLI::ValidationError(
          "--listen", flags.listen + " is open to other machines; pass --insecure to allow that");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return flags;
}

}  // namespace headrace
