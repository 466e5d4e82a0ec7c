// The CUDA back end. CMake links absent.cc in its place where there is no nvcc.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "kernels/backend/device.h"

namespace headrace::cuda {

// 0 on a machine that has no GPU. A GPU that is there but cannot be used is an error.
absl::StatusOr<int> CountDevices();

// One of the logical devices that a GPU is opened as.
struct Share {
  std::string suffix;  // To its name.
  int sharers = 1;
};

// Lends `memory_bytes` of the GPU's memory, by default its share of nine tenths of what is free.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal, std::optional<int64_t> memory_bytes,
                                                   const Share& share = {});

// Whether the kernel shows this process an NVIDIA GPU, whatever the state of its driver.
bool HasDeviceFiles();

}  // namespace headrace::cuda
