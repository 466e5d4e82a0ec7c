// headrace-server: opens the devices, and serves until a signal says to stop.
#include <csignal>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/core/status.h"
#include "server/application.h"
#include "server/devices.h"
#include "server/grpc_log/adopt.h"
#include "server/host_memory.h"
#include "server/probe.h"

namespace headrace {
namespace {

// Leaves them for the main thread to wait for. Must precede every other thread.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

absl::Status RunServer(const Flags& flags, const sigset_t& stop_signals) {
  // Debian's Abseil checks the order of locks, gRPC's too, under one lock for the whole process.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  ASSIGN_OR_RETURN(const int64_t host_bytes,
                   ChooseHostBytes(flags.host_memory_bytes, AllowedHostBytes()));
  const auto host = std::make_shared<Budget>("host memory", host_bytes);
  ASSIGN_OR_RETURN(const auto opened, OpenDevices(flags.devices, flags.device_memory_bytes, host));
  std::vector<Device*> devices(opened.devices.size());
  std::ranges::transform(opened.devices, devices.begin(), &std::unique_ptr<Device>::get);

  return Serve(flags, devices, *host,
               {.asks_to_stop =
                    [&](absl::Duration time) {
                      const timespec timeout = absl::ToTimespec(time);
                      return sigtimedwait(&stop_signals, nullptr, &timeout) > 0;
                    }},
               opened.sensors);
}

int Main(const Flags& flags) {
  const sigset_t stop_signals = BlockStopSignals();
  const LogWriter log(flags.log_format, flags.log_level);
  AdoptGrpcLog();
  const absl::Status status = flags.probe ? Probe(flags) : RunServer(flags, stop_signals);
  if (!status.ok()) Log(LogLevel::kError, status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  const std::variant<headrace::Flags, int> flags = headrace::ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&flags)) return *exit_status;
  return headrace::Main(std::get<headrace::Flags>(flags));
}
