// Opening the devices that --devices names.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/backend/device.h"
#include "server/telemetry/metrics.h"

namespace headrace {

struct OpenedDevices {
  std::vector<std::unique_ptr<Device>> devices;
  Metrics::Sensors sensors;
};

// `names` is "auto", or a list of "cpu" and "cuda:N". An entry that comes again opens a further
// logical device on the same hardware, with memory and streams of its own: "cuda:0#2". Without
// `memory_bytes`, the CPU draws on `host`.
absl::StatusOr<OpenedDevices> OpenDevices(absl::string_view names,
                                          std::optional<int64_t> memory_bytes,
                                          const std::shared_ptr<Budget>& host);

}  // namespace headrace
