// headrace-bench-transfers HOST:PORT BYTES: prints the median seconds that the C++ client takes to
// upload that many bytes, to download them into new memory, and for a gather with them inline.
#include <algorithm>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "headrace/client.h"
#include "kernels/core/status.h"

namespace headrace::client {
namespace {

constexpr int kRuns = 5;

double Median(std::vector<absl::Duration> times) {
  std::ranges::sort(times);
  return absl::ToDoubleSeconds(times[times.size() / 2]);
}

absl::Status Measure(const std::string& address, uint64_t bytes) {
  const Client gpu(address);
  std::vector<uint64_t> elements(bytes / sizeof(uint64_t));
  std::iota(elements.begin(), elements.end(), 0);
  const Array array = Array::Of(std::move(elements));
  std::vector<absl::Duration> up;
  std::vector<absl::Duration> down;
  std::vector<absl::Duration> inline_call;
  for (int run = 0; run < kRuns; ++run) {
    const absl::Time start = absl::Now();
    ASSIGN_OR_RETURN(const StoredTensor stored, gpu.Put(array));
    const absl::Time middle = absl::Now();
    ASSIGN_OR_RETURN(const Array back, gpu.Download(stored));
    up.push_back(middle - start);
    down.push_back(absl::Now() - middle);
    if (run == 0 && back.bytes != array.bytes) return absl::DataLossError("the bytes changed");
    stored.Free();

    const absl::Time sent = absl::Now();
    RETURN_IF_ERROR(gpu.Gather("~a", {{"a", array}}).status());
    inline_call.push_back(absl::Now() - sent);
  }
  absl::PrintF("%g %g %g\n", Median(up), Median(down), Median(inline_call));
  return absl::OkStatus();
}

}  // namespace
}  // namespace headrace::client

int main(int argc, char** argv) {
  uint64_t bytes = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[2], &bytes)) {
    absl::FPrintF(stderr, "usage: headrace-bench-transfers HOST:PORT BYTES\n");
    return 2;
  }
  const absl::Status status = headrace::client::Measure(argv[1], bytes);
  if (!status.ok()) absl::FPrintF(stderr, "headrace-bench-transfers: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
