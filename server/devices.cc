#include "server/devices.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/cpu/device.h"
#include "kernels/cuda/device.h"

namespace headrace {
namespace {

absl::StatusOr<std::unique_ptr<Device>> Open(absl::string_view name,
                                             std::optional<int64_t> memory_bytes,
                                             const std::shared_ptr<Budget>& host) {
  if (name == "cpu") {
    return cpu::OpenDevice(memory_bytes ? std::make_shared<Budget>("memory on cpu", *memory_bytes)
                                        : host);
  }
  int ordinal = 0;
  if (absl::ConsumePrefix(&name, "cuda:") && absl::SimpleAtoi(name, &ordinal)) {
    return cuda::OpenDevice(ordinal, memory_bytes);
  }
  return Invalid("expected auto, cpu, or a list such as cuda:0,cuda:1");
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenDevices(
    absl::string_view names, std::optional<int64_t> memory_bytes,
    const std::shared_ptr<Budget>& host) {
  std::vector<std::string> list = absl::StrSplit(names, ',');
  if (names == "auto") {
    ASSIGN_OR_RETURN(const int gpus, cuda::CountDevices());
    list.clear();
    for (int i = 0; i < gpus; ++i) list.push_back(absl::StrCat("cuda:", i));
    if (list.empty()) list = {"cpu"};
  }
  if (std::set(list.begin(), list.end()).size() < list.size()) {
    return Invalid("--devices names a device twice");
  }
  std::vector<std::unique_ptr<Device>> devices;
  for (const std::string& name : list) {
    absl::StatusOr<std::unique_ptr<Device>> device = Open(name, memory_bytes, host);
    RETURN_IF_ERROR(Within(absl::StrCat("device ", Quoted(name)), device.status()));
    devices.push_back(*std::move(device));
  }
  return devices;
}

}  // namespace headrace
