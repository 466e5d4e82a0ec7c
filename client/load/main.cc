// headrace-load: sends checked calls to a server for a set time, and reports rate and latency.
#include <CLI/CLI.hpp>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "client/load/report.h"
#include "kernels/core/status.h"
#include "wire/address.h"

namespace headrace::load {
namespace {

struct Flags {
  std::string server = "127.0.0.1:50051";
  std::vector<std::string> mix = {"gather"};
  int64_t bytes = 4096;
  int connections = 1;
  std::vector<int> depths = {1};
  std::vector<double> rates;
  double seconds = 2;
  double warm_up_seconds = 0.5;
  double think_seconds = 0;
  double timeout_seconds = 10;
  bool unchecked = false;
  bool json = false;
  std::string token;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
};

void Describe(CLI::App& app, Flags& flags) {
  const CLI::Range time(0.0, 86400.0);
  app.option_defaults()->always_capture_default();
  app.add_option("--server", flags.server, "HOST:PORT")->envname("HEADRACE_SERVER");
  app.add_option("--mix", flags.mix,
                 absl::StrCat("Kinds of call, with weights: gather=8,solve=1. There are ", kKinds))
      ->delimiter(',');
  app.add_option("--bytes", flags.bytes, "What each step carries each way")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->check(CLI::Range(1, 128 << 20));
  app.add_option("--connections", flags.connections)->check(CLI::Range(1, 1024));
  CLI::Option* const depth =
      app.add_option("--depth", flags.depths,
                     "Closed loop: calls in flight on each connection. A list sweeps")
          ->delimiter(',')
          ->check(CLI::Range(1, 10'000));
  app.add_option("--rate", flags.rates,
                 "Open loop: calls a second in all, at Poisson times. A list sweeps")
      ->delimiter(',')
      ->check(CLI::Range(1e-3, 1e7))
      ->excludes(depth);
  app.add_option("--seconds", flags.seconds, "How long each run is counted")
      ->check(CLI::Range(1e-3, 86400.0));
  app.add_option("--warm-up-seconds", flags.warm_up_seconds)->check(time);
  app.add_option("--think-seconds", flags.think_seconds, "Closed loop: the pause after each answer")
      ->check(time);
  app.add_option("--timeout-seconds", flags.timeout_seconds, "Each call's deadline")->check(time);
  app.add_flag("--unchecked", flags.unchecked, "Takes any reply as right, as for an echo server");
  app.add_flag("--json", flags.json, "Prints JSON instead of a table");
  app.add_option("--token", flags.token)->envname("HEADRACE_TOKEN");
  CLI::Option* const ca =
      app.add_option("--tls-ca", flags.tls_ca, "Uses TLS, trusting this PEM file")
          ->check(CLI::ExistingFile);
  app.add_option("--tls-cert", flags.tls_cert, "The client's certificate")
      ->check(CLI::ExistingFile)
      ->needs(ca);
  app.add_option("--tls-key", flags.tls_key, "Its private key")
      ->check(CLI::ExistingFile)
      ->needs(ca);
}

std::string Contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

absl::StatusOr<std::vector<Request>> MakeRequests(const Flags& flags) {
  // Several variants, so that an answer sent to the wrong caller shows.
  const int variants = flags.bytes <= 1 << 20 ? 8 : 1;
  std::vector<Request> requests;
  for (const std::string& entry : flags.mix) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(entry, '=');
    int weight = 1;
    if (!parts.second.empty() &&
        (!absl::SimpleAtoi(parts.second, &weight) || weight < 1 || weight > 100)) {
      return Invalid("--mix has ", Quoted(entry), "; expected a weight from 1 to 100");
    }
    for (int i = 0; i < weight * variants; ++i) {
      ASSIGN_OR_RETURN(Request request, MakeRequest(parts.first, flags.bytes, requests.size()));
      requests.push_back(std::move(request));
    }
  }
  return requests;
}

absl::Status Run(const Flags& flags) {
  if (!flags.token.empty() && flags.tls_ca.empty() && !wire::IsLoopback(flags.server)) {
    return Invalid("a token goes unencrypted only to loopback; give --tls-ca");
  }
  Load load = {
      .address = flags.server,
      .credentials = flags.tls_ca.empty()
                         ? grpc::InsecureChannelCredentials()
                         : grpc::SslCredentials({Contents(flags.tls_ca), Contents(flags.tls_key),
                                                 Contents(flags.tls_cert)}),
      .token = flags.token,
      .connections = flags.connections,
      .think = absl::Seconds(flags.think_seconds),
      .warm_up = absl::Seconds(flags.warm_up_seconds),
      .duration = absl::Seconds(flags.seconds),
      .timeout = absl::Seconds(flags.timeout_seconds),
      .check = !flags.unchecked};
  ASSIGN_OR_RETURN(load.requests, MakeRequests(flags));

  absl::Status status;
  nlohmann::ordered_json runs;
  if (!flags.json) PrintHeading();
  for (size_t i = 0; i < std::max(flags.depths.size(), flags.rates.size()); ++i) {
    load.rate = flags.rates.empty() ? 0 : flags.rates[i];
    load.depth = flags.rates.empty() ? flags.depths[i] : 0;
    Tally tally = Drive(load);
    if (tally.wrong + tally.failed > 0 || tally.seconds.empty()) {
      status.Update(absl::UnknownError(
          absl::StrCat(tally.seconds.size(), " right, ", tally.wrong, " wrong and ", tally.failed,
                       " failed calls; the first problem: ", tally.first_problem)));
    }
    runs.push_back(Summarise(load, std::move(tally)));
    if (!flags.json) PrintRow(runs.back());
  }
  if (flags.json) {
    absl::PrintF("%s\n", runs.dump(1, ' ', true, nlohmann::json::error_handler_t::replace));
  }
  return status;
}

}  // namespace
}  // namespace headrace::load

int main(int argc, char** argv) {
  CLI::App app(
      "Sends checked calls to a Headrace server for a set time, and reports rate and latency.",
      "headrace-load");
  headrace::load::Flags flags;
  headrace::load::Describe(app, flags);
  CLI11_PARSE(app, argc, argv);
  // That check takes one lock for the whole process, which would be measured as the server's time.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::Status status = headrace::load::Run(flags);
  if (!status.ok()) absl::FPrintF(stderr, "headrace-load: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
