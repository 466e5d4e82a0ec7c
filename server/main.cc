// headrace-server: wires the layers together, and runs them until it is told to stop.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "absl/time/clock.h"
#include "server/devices.h"
#include "server/flags.h"
#include "server/rpc/server.h"

namespace headrace {
namespace {

// How long the parts of an upload wait for the rest.
constexpr absl::Duration kLongestUploadPause = absl::Seconds(30);

// Leaves them for the main thread to wait for. Must precede every other thread.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// gRPC stops listening for good if it ever runs out of descriptors.
void RaiseFileLimit() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string WithPort(const std::string& address, int port) {
  return absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
}

std::vector<std::string> OperationLabels() {
  std::vector<std::string> labels;
  for (const RpcMethod& method : ComputeMethods()) labels.push_back(method.label);
  return labels;
}

absl::Status Serve(const Flags& flags) {
  const sigset_t stop_signals = BlockStopSignals();
  RaiseFileLimit();

  const auto host = std::make_shared<Budget>("host memory", flags.host_memory_bytes);
  ASSIGN_OR_RETURN(const auto devices, OpenDevices(flags.devices, flags.device_memory_bytes, host));
  std::vector<Device*> device_list;
  for (const auto& device : devices) {
    device_list.push_back(device.get());
    spdlog::info("device {}: {}, {} of memory", device->name(), device->description().model,
                 FormatBytes(device->memory().limit_bytes()));
  }
  Residency residency(device_list, *host);
  IncomingTensors incoming(residency);
  Store store(absl::Seconds(flags.lease_seconds));
  Metrics metrics(HR_VERSION, OperationLabels());

  std::atomic<bool> device_lost = false;
  const LaneEvents events = {.batch_started = std::bind_front(&Metrics::ObserveBatch, &metrics),
                             .device_lost = [&](const Device& device, const absl::Status& status) {
                               if (device_lost.exchange(true)) return;
                               spdlog::critical("device {} is lost: {}", device.name(),
                                                std::string(status.message()));
                               kill(getpid(), SIGTERM);
                             }};
  ASSIGN_OR_RETURN(
      const auto scheduler,
      Scheduler::Start(residency,
                       {.time_limit = absl::Seconds(flags.time_limit_seconds), .events = events}));
  Services services = {HR_VERSION, residency, incoming, store, *scheduler, metrics};
  ASSIGN_OR_RETURN(const auto page,
                   metrics.Serve(flags.metrics_listen, {residency, *scheduler, store}));
  ASSIGN_OR_RETURN(const auto server, RpcServer::Start(flags.listen, services));
  spdlog::info("serving gRPC on {} and metrics on http://{}/metrics",
               WithPort(flags.listen, server->port()),
               WithPort(flags.metrics_listen, page->port()));

  const timespec tick = absl::ToTimespec(std::min(absl::Seconds(1), store.lease() / 4));
  while (sigtimedwait(&stop_signals, nullptr, &tick) < 0) {
    store.Expire();
    incoming.ExpireIdleSince(absl::Now() - std::min(kLongestUploadPause, store.lease()));
  }
  spdlog::info("draining");
  server->Drain(absl::Seconds(flags.drain_seconds));
  return device_lost ? absl::UnavailableError("stopped after losing a device") : absl::OkStatus();
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  const std::variant<headrace::Flags, int> flags = headrace::ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&flags)) return *exit_status;
  spdlog::set_default_logger(spdlog::stderr_color_mt("headrace"));
  const absl::Status status = headrace::Serve(std::get<headrace::Flags>(flags));
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  return status.ok() ? 0 : 1;
}
