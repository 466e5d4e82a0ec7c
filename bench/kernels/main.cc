// headrace-bench-kernels [SUITE...]: times each kernel beside its peer, on the first GPU, and
// prints a line of JSON for each. `./dev bench cuda` makes a table of them.
#include <algorithm>
#include <map>

#include "bench/kernels/harness.h"
#include "kernels/cuda/device.h"

int main(int argc, char** argv) {
  namespace bench = headrace::bench;
  const std::map<std::string, void (*)(headrace::Stream&)> suites = {
      {"layers", bench::Layers}, {"geometries", bench::Geometries}, {"gather", bench::Gather},
      {"sweeps", bench::Sweeps}, {"sparse", bench::Sparse},
  };
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  for (const std::string& name : wanted) {
    if (!suites.contains(name)) bench::Check(headrace::Invalid("there is no suite ", name));
  }
  const auto device = bench::Must(headrace::cuda::OpenDevice(0, std::nullopt));
  const auto stream = bench::Must(device->NewStream(headrace::Priority::kLow));
  for (const auto& [name, run] : suites) {
    if (wanted.empty() || std::ranges::count(wanted, name) > 0) run(*stream);
  }
}
