// Stands in for the CUDA back end in a build without nvcc.
#include "kernels/cuda/device.h"
#include "kernels/cuda/sensors.h"

namespace headrace::cuda {
namespace {

absl::Status NotBuilt() {
  return absl::FailedPreconditionError(
      "this build has no CUDA back end; build with nvcc on the PATH, or pass --devices cpu");
}

}  // namespace

absl::StatusOr<int> CountDevices() {
  if (HasDeviceFiles()) return NotBuilt();
  return 0;
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int /*ordinal*/,
                                                   std::optional<int64_t> /*memory_bytes*/,
                                                   const Share& /*share*/) {
  return NotBuilt();
}

ReadSensors SensorsOf(int /*ordinal*/) {
  return [] { return SensorValues(); };
}

}  // namespace headrace::cuda
