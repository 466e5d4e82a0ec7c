#include "server/devices.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/cpu/device.h"
#include "kernels/cuda/device.h"

namespace headrace {
namespace {

constexpr size_t kMostDevices = 64;

using Hardware = std::optional<int>;  // A GPU's ordinal, or nothing for the CPU.

absl::StatusOr<std::vector<Hardware>> ParseList(absl::string_view names) {
  std::vector<Hardware> list;
  if (names == "auto") {
    ASSIGN_OR_RETURN(const int gpus, cuda::CountDevices());
    for (int ordinal = 0; ordinal < gpus; ++ordinal) list.emplace_back(ordinal);
    if (list.empty()) list.emplace_back();
    return list;
  }
  for (const absl::string_view name : absl::StrSplit(names, ',')) {
    absl::string_view number = name;
    if (name == "cpu") {
      list.emplace_back();
    } else if (int ordinal = 0;
               absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &ordinal)) {
      list.emplace_back(ordinal);
    } else {
      return Invalid("--devices has ", Quoted(name),
                     "; expected auto, cpu, or a list such as cuda:0,cuda:1");
    }
  }
  if (list.size() <= kMostDevices) return list;
  return Invalid("--devices has ", list.size(), " entries; expected at most ", kMostDevices);
}

}  // namespace

absl::StatusOr<OpenedDevices> OpenDevices(absl::string_view names,
                                          std::optional<int64_t> memory_bytes,
                                          const std::shared_ptr<Budget>& host) {
  ASSIGN_OR_RETURN(const std::vector<Hardware> list, ParseList(names));
  OpenedDevices opened;
  for (auto entry = list.begin(); entry != list.end(); ++entry) {
    const Hardware gpu = *entry;
    const auto place = 1 + std::count(list.begin(), entry, gpu);
    const std::string suffix = place > 1 ? absl::StrCat("#", place) : "";
    const std::string name = gpu ? absl::StrCat("cuda:", *gpu, suffix) : "cpu" + suffix;
    if (!gpu) {
      opened.devices.push_back(cpu::OpenDevice(
          memory_bytes ? std::make_shared<Budget>("memory on " + name, *memory_bytes) : host,
          name));
      continue;
    }
    const auto sharers = static_cast<int>(std::ranges::count(list, gpu));
    auto device = cuda::OpenDevice(*gpu, memory_bytes, {suffix, sharers});
    RETURN_IF_ERROR(Within(absl::StrCat("device ", Quoted(name)), device.status()));
    opened.devices.push_back(*std::move(device));
    if (place == 1) opened.sensors[name] = cuda::SensorsOf(*gpu);
  }
  return opened;
}

}  // namespace headrace
