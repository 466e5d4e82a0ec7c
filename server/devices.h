// Opening the devices that --devices names.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/backend/device.h"

namespace headrace {

// `names` is "auto", or a list of "cpu" and "cuda:N". Without `memory_bytes`, the CPU draws on
// `host`.
absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(
    absl::string_view names, std::optional<int64_t> memory_bytes,
    const std::shared_ptr<Budget>& host);

}  // namespace headrace
