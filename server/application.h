// The whole server, short of the process that it runs in.
#pragma once

#include <functional>
#include <vector>

#include "kernels/backend/device.h"
#include "server/flags.h"
#include "server/telemetry/metrics.h"

namespace headrace {

struct Supervisor {
  // Told the ports once the server answers on them.
  std::function<void(int grpc_port, int metrics_port)> serving = [](int, int) {};

  // Waits up to `time` for a request to stop, and says whether one came. The first starts a drain,
  // and a second cuts it short.
  std::function<bool(absl::Duration time)> asks_to_stop;
};

// Wires the layers together and serves until it has drained. An error means that it could not
// start, or lost a device.
absl::Status Serve(const Flags& flags, const std::vector<Device*>& devices, Budget& host,
                   const Supervisor& supervisor, const Metrics::Sensors& sensors = {});

}  // namespace headrace
