// headrace-server: opens the devices, and serves until a signal says to stop.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "kernels/core/status.h"
#include "server/application.h"
#include "server/devices.h"
#include "server/host_memory.h"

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

absl::Status RunServer(const Flags& flags) {
  const sigset_t stop_signals = BlockStopSignals();
  // Debian's Abseil checks the order of locks, gRPC's too, under one lock for the whole process.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  ASSIGN_OR_RETURN(const int64_t host_bytes,
                   ChooseHostBytes(flags.host_memory_bytes, AllowedHostBytes()));
  const auto host = std::make_shared<Budget>("host memory", host_bytes);
  ASSIGN_OR_RETURN(const auto owners, OpenDevices(flags.devices, flags.device_memory_bytes, host));
  std::vector<Device*> devices(owners.size());
  std::ranges::transform(owners, devices.begin(), &std::unique_ptr<Device>::get);

  return Serve(flags, devices, *host, {.asks_to_stop = [&](absl::Duration time) {
                 const timespec timeout = absl::ToTimespec(time);
                 return sigtimedwait(&stop_signals, nullptr, &timeout) > 0;
               }});
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  const std::variant<headrace::Flags, int> flags = headrace::ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&flags)) return *exit_status;
  spdlog::set_default_logger(spdlog::stderr_color_mt("headrace"));
  const absl::Status status = headrace::RunServer(std::get<headrace::Flags>(flags));
  if (!status.ok()) spdlog::error("{}", std::string(status.message()));
  return status.ok() ? 0 : 1;
}
