#include "kernels/cuda/sensors.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace headrace::cuda {
namespace {

// NVML comes with the driver, and its header with only some toolkits, so the little that is needed
// of it is declared here, as NVIDIA's NVML API Reference gives it.
using NvmlDevice = struct NvmlDeviceHandle*;
struct NvmlUtilization {
  unsigned gpu_percent;
  unsigned memory_percent;
};
struct NvmlMemory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};
constexpr int kNvmlSuccess = 0;
constexpr int kNvmlDieTemperature = 0;

// Whether the function exists and succeeds. `arguments` must have exactly its parameters' types.
template <typename... Arguments>
bool CallNvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (library == nullptr) return false;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == kNvmlSuccess;
}

SensorValues Read(const char* bus_id) {
  static const bool initialised = CallNvml("nvmlInit_v2");
  SensorValues values;
  NvmlDevice gpu = nullptr;
  if (!initialised || !CallNvml("nvmlDeviceGetHandleByPciBusId_v2", bus_id, &gpu)) return values;

  if (NvmlUtilization busy = {}; CallNvml("nvmlDeviceGetUtilizationRates", gpu, &busy)) {
    values.utilization = busy.gpu_percent / 100.0;
    values.memory_utilization = busy.memory_percent / 100.0;
  }
  if (NvmlMemory memory = {}; CallNvml("nvmlDeviceGetMemoryInfo", gpu, &memory)) {
    values.memory_used_bytes = memory.used;
    values.memory_total_bytes = memory.total;
  }
  unsigned reading = 0;
  if (CallNvml("nvmlDeviceGetTemperature", gpu, kNvmlDieTemperature, &reading)) {
    values.temperature_celsius = reading;
  }
  if (CallNvml("nvmlDeviceGetPowerUsage", gpu, &reading)) values.power_watts = reading / 1e3;
  if (CallNvml("nvmlDeviceGetEnforcedPowerLimit", gpu, &reading)) {
    values.power_limit_watts = reading / 1e3;
  }
  return values;
}

}  // namespace

ReadSensors SensorsOf(int ordinal) {
  // CUDA and NVML number GPUs differently, but agree on where they sit.
  std::array<char, 32> bus_id = {};
  cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), ordinal);
  return [bus_id] { return Read(bus_id.data()); };
}

}  // namespace headrace::cuda
