// What a GPU's driver measures, through NVML.
#pragma once

#include <functional>
#include <optional>

namespace headrace::cuda {

// For the whole GPU, whoever is using it. What it does not report is left empty.
struct SensorValues {
  std::optional<double> utilization;         // The share of recent time with a kernel running,
  std::optional<double> memory_utilization;  // and with memory being read or written.
  std::optional<double> memory_used_bytes;
  std::optional<double> memory_total_bytes;
  std::optional<double> temperature_celsius;
  std::optional<double> power_watts;
  std::optional<double> power_limit_watts;
};

// May block for as long as the driver likes, which on a sick GPU is for ever.
using ReadSensors = std::function<SensorValues()>;

// Touches NVML only when the result is called, which gives nothing where NVML is not installed.
ReadSensors SensorsOf(int ordinal);

}  // namespace headrace::cuda
