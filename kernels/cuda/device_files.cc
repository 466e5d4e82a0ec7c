#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "kernels/cuda/device.h"

namespace headrace::cuda {

bool HasDeviceFiles() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    absl::string_view name = entry.path().native();
    int number = 0;
    if (absl::ConsumePrefix(&name, "/dev/nvidia") && absl::SimpleAtoi(name, &number)) return true;
  }
  return false;
}

}  // namespace headrace::cuda
