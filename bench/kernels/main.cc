// headrace-bench-kernels [SUITE...]: times each kernel beside its peer, on the first GPU.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "bench/kernels/harness.h"
#include "kernels/cuda/device.h"

int main(int argc, char** argv) {
  namespace bench = headrace::bench;
  const std::vector<std::pair<std::string, void (*)(headrace::Stream&)>> suites = {
      {"im2col", bench::Im2col},
      {"gather", bench::Gather},
      {"sweeps", bench::Sweeps},
      {"sparse", bench::Sparse},
  };
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  const auto device = bench::Must(headrace::cuda::OpenDevice(0, std::nullopt));
  const auto stream = bench::Must(device->NewStream(headrace::Priority::kLow));
  absl::PrintF("%s\n", device->description().model);
  for (const auto& [name, run] : suites) {
    if (wanted.empty() || std::ranges::count(wanted, name) > 0) run(*stream);
  }
}
