#include "server/application.h"

#include "absl/time/clock.h"
#include "server/rpc/server.h"

namespace headrace {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(200);

std::string WithPort(const std::string& address, int port) {
  return absl::StrCat(address.substr(0, address.rfind(':')), ":", port);
}

// The main thread's work, from the first call to the last.
class Caretaker {
 public:
  Caretaker(const Flags& flags, Services& services, RpcServer& server, const Supervisor& supervisor,
            const std::atomic<bool>& device_lost)
      : flags_(flags),
        services_(services),
        server_(server),
        supervisor_(supervisor),
        device_lost_(device_lost) {}

  void Run() {
    TendWhile(absl::InfiniteDuration(), [] { return true; });
    Log(LogLevel::kInfo, "draining");
    server_.GoUnready();
    const auto accepted_work_remains = [&] { return server_.calls() > 0; };
    const auto data_is_stored = [&] { return services_.store.usage().ids > 0; };

    bool patient = TendWhile(absl::Seconds(flags_.drain_delay_seconds), [] { return true; });
    server_.RefuseNewWork();
    patient = patient && TendWhile(services_.scheduler.time_limit(), accepted_work_remains);
    patient = patient && TendWhile(absl::Seconds(flags_.drain_grace_seconds), data_is_stored);
    if (patient) TendWhile(services_.scheduler.time_limit(), accepted_work_remains);
    server_.Stop();
  }

 private:
  // Keeps house while `busy` holds, for at most `time`. Returns false if asked to stop, or if a
  // device was lost.
  bool TendWhile(absl::Duration time, absl::FunctionRef<bool()> busy) {
    const absl::Time end = absl::Now() + time;
    while (!device_lost_) {
      const absl::Time now = absl::Now();
      if (now >= end || !busy()) return true;
      const absl::Time stalled = now - absl::Seconds(flags_.stall_seconds);
      services_.store.Expire();
      services_.incoming.ExpireIdleSince(std::max(stalled, now - services_.store.lease()));
      server_.DropStalledSince(stalled);
      if (supervisor_.asks_to_stop(std::min(kTick, end - now))) break;
    }
    return false;
  }

  const Flags& flags_;
  Services& services_;
  RpcServer& server_;
  const Supervisor& supervisor_;
  const std::atomic<bool>& device_lost_;
};

}  // namespace

absl::Status Serve(const Flags& flags, const std::vector<Device*>& devices, Budget& host,
                   const Supervisor& supervisor, const Metrics::Sensors& sensors) {
  for (Device* device : devices) {
    Log(LogLevel::kInfo,
        absl::StrCat("device ", device->name(), ": ", device->description().model, ", ",
                     FormatBytes(device->memory().limit_bytes()), " of memory"));
  }
  Residency residency(devices, host);
  IncomingTensors incoming(residency);
  Store store(absl::Seconds(flags.lease_seconds));
  Metrics metrics(HR_VERSION, OperationLabels());

  std::atomic<bool> device_lost = false;
  const LaneEvents events = {.batch_started = std::bind_front(&Metrics::ObserveBatch, &metrics),
                             .step_ended = std::bind_front(&Metrics::ObserveReport, &metrics),
                             .device_lost = [&](const Device& device, const absl::Status& status) {
                               if (device_lost.exchange(true)) return;
                               Log(LogLevel::kError, absl::StrCat("device ", device.name(),
                                                                  " is lost: ", status.message()));
                             }};
  residency.transfers().device_lost = events.device_lost;
  ASSIGN_OR_RETURN(
      const auto scheduler,
      Scheduler::Start(residency, {{.events = events}, absl::Seconds(flags.time_limit_seconds)}));
  Services services = {HR_VERSION, residency, incoming, store, *scheduler, metrics};
  ASSIGN_OR_RETURN(const auto page,
                   metrics.Serve(flags.metrics_listen, {residency, *scheduler, store, sensors}));
  ASSIGN_OR_RETURN(
      const auto server,
      RpcServer::Start({flags.listen, flags.max_connections, flags.access,
                        absl::Seconds(flags.slow_call_seconds), absl::Seconds(flags.stall_seconds)},
                       services));
  Log(LogLevel::kInfo, absl::StrCat("serving gRPC on ", WithPort(flags.listen, server->port()),
                                    " and metrics on http://",
                                    WithPort(flags.metrics_listen, page->port()), "/metrics"));
  supervisor.serving(server->port(), page->port());

  Caretaker(flags, services, *server, supervisor, device_lost).Run();
  return device_lost ? absl::UnavailableError("stopped after losing a device") : absl::OkStatus();
}

}  // namespace headrace
