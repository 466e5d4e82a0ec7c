#include "server/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "wire/address.h"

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

// An option that takes one of `names`, which are in the order of Enum's members.
template <typename Enum>
void AddChoice(CLI::App& app, const std::string& flag, Enum& value,
               const std::vector<std::string>& names, const std::string& help) {
  const auto set = [&value, names](const std::string& name) {
    value = static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  };
  app.add_option_function<std::string>(flag, set, help)
      ->check(CLI::IsMember(names))
      ->default_str(names[static_cast<size_t>(value)]);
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
         "auto (every GPU, or the CPU if there is none), cpu, or a list such as cuda:0,cuda:1. "
         "A repeated entry opens another logical device on the same hardware")
      ->capture_default_str();
  app.add_option("--host-memory", flags.host_memory_bytes,
                 "Host memory for calls in flight and spilled tensors. By default 8GiB, or 40% of "
                 "what the machine or its cgroup allows if that is less")
      ->transform(size)
      ->check(CLI::PositiveNumber)
      ->type_name("");
  app.add_option(
         "--device-memory", flags.device_memory_bytes,
         "Memory to use on each device. By default 90% of what a GPU has free; the CPU shares "
         "--host-memory")
      ->transform(size)
      ->check(CLI::PositiveNumber)
      ->type_name("");
  app.add_option("--lease-seconds", flags.lease_seconds,
                 "How long stored data outlives its last use or renewal")
      ->check(seconds)
      ->capture_default_str();
  app.add_option("--time-limit-seconds", flags.time_limit_seconds, "How long one call may compute")
      ->check(seconds)
      ->capture_default_str();
  app.add_option("--stall-seconds", flags.stall_seconds,
                 "How long a client may leave an upload unfinished or a reply unread")
      ->check(seconds)
      ->capture_default_str();
  app.add_option("--max-connections", flags.max_connections,
                 "Connections past this many are closed at once")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();

  app.add_option("--drain-delay-seconds", flags.drain_delay_seconds,
                 "After SIGTERM, how long to go on taking work while unready")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("--drain-grace-seconds", flags.drain_grace_seconds,
                 "After the last accepted call, how long stored data can still be downloaded")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();

  AccessFiles& access = flags.access;
  CLI::Option* const cert =
      app.add_option("--tls-cert", access.tls_cert, "The server's certificate chain, in PEM")
          ->check(CLI::ExistingFile);
  cert->needs(app.add_option("--tls-key", access.tls_key, "Its private key, in PEM")
                  ->check(CLI::ExistingFile)
                  ->needs(cert));
  app.add_option("--tls-client-ca", access.tls_client_ca,
                 "Requires client certificates from this authority")
      ->check(CLI::ExistingFile)
      ->needs(cert);
  app.add_option("--token-file", access.token_file,
                 "Requires bearer tokens; each line holds a name and a token")
      ->check(CLI::ExistingFile);
  app.add_flag("--insecure", flags.insecure,
               "Serves beyond loopback without TLS or without a credential");

  AddChoice(app, "--log-format", flags.log_format, {"text", "json"}, "How the log is written");
  AddChoice(app, "--log-level", flags.log_level, {"debug", "info", "warning", "error"},
            "The least that is logged; debug gives a line for every call");
  app.add_option("--slow-call-seconds", flags.slow_call_seconds,
                 "A call that takes this long is logged")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();

  app.add_flag("--probe", flags.probe,
               "Instead of serving, exits with 0 if the server with these flags is serving");
  CLI::Option* const probe_cert =
      app.add_option("--probe-cert", flags.probe_cert,
                     "The probe's client certificate, if --tls-client-ca would refuse --tls-cert")
          ->check(CLI::ExistingFile);
  probe_cert->needs(app.add_option("--probe-key", flags.probe_key, "Its private key")
                        ->check(CLI::ExistingFile)
                        ->needs(probe_cert));

  for (CLI::Option* option : app.get_options()) {
    const std::string& name = option->get_single_name();
    if (name == "help" || name == "version" || name == "probe") continue;
    option->envname("HEADRACE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
  }
  try {
    app.parse(argc, argv);
    const bool guarded =
        !access.tls_cert.empty() && !(access.tls_client_ca + access.token_file).empty();
    if (!wire::IsLoopback(flags.listen) && !guarded && !flags.insecure && !flags.probe) {
      throw CLI::ValidationError("--listen",
                                 flags.listen +
                                     " is open to other machines, which needs --tls-cert and "
                                     "either --token-file or --tls-client-ca, or else --insecure");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return flags;
}

}  // namespace headrace
