// headrace-demo: runs each operation on a server, checks the answers, and prints their latencies
// as the server's own metrics report them.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "absl/strings/str_format.h"
#include "client/cpp/demo/metrics_page.h"
#include "headrace/client.h"
#include "kernels/core/status.h"

namespace headrace::client {
namespace {

constexpr int kRepeats = 20;

absl::Status Expect(bool right) {
  return right ? absl::OkStatus() : absl::DataLossError("the answer is wrong");
}

// The middle cell of each padded 3x3 patch is the pixel itself.
absl::Status Unfold(const Client& gpu) {
  constexpr int64_t kSide = 128;
  std::vector<float> image(kSide * kSide);
  std::iota(image.begin(), image.end(), 1.0F);
  ASSIGN_OR_RETURN(const Result result, gpu.Im2col(Array::Of(image, {1, 1, kSide, kSide}),
                                                   {.kernel = {3}, .padding = {{1, 1}}}));
  ASSIGN_OR_RETURN(const auto patches, result.outputs[0].ToVector<float>());
  return Expect(patches.size() == 9 * image.size() && patches[0] == 0 &&
                std::equal(image.begin(), image.end(), patches.begin() + 4 * kSide * kSide));
}

absl::Status GatherProducts(const Client& gpu) {
  constexpr int kCount = 10'000;
  std::vector<double> a(kCount);
  std::vector<int32_t> indices(kCount);
  std::vector<double> expected(kCount);
  std::iota(a.begin(), a.end(), 0.0);
  for (int i = 0; i < kCount; ++i) {
    indices[i] = i * 7919 % kCount;
    expected[i] = a[indices[i]] * a[indices[i]] + 0.5;
  }
  ASSIGN_OR_RETURN(
      const Result result,
      gpu.Gather("a[i] * a[i] + 0.5", {{"a", Array::Of(a)}, {"i", Array::Of(indices)}}));
  ASSIGN_OR_RETURN(const auto products, result.outputs[0].ToVector<double>());
  return Expect(products == expected);
}

// Between two walls held at 0 and 1, with the other two insulated, the solution is a ramp.
absl::Status SolveRamp(const Client& gpu) {
  constexpr int64_t kSide = 31;
  const Grid grid = {.shape = {kSide, kSide},
                     .boundary = {{Neumann(), Neumann()}, {Dirichlet(0.0), Dirichlet(1.0)}}};
  ASSIGN_OR_RETURN(
      const Result result,
      gpu.Solve(grid, 0.0, {.method = v1::SolveRequest::METHOD_GAUSS_SEIDEL, .omega = 1.87}));
  ASSIGN_OR_RETURN(const auto u, result.outputs[0].ToVector<double>());
  double worst = 0;
  for (int64_t i = 0; i < std::ssize(u); ++i) {
    worst = std::max(worst, std::abs(u[i] - static_cast<double>(i % kSide + 1) / (kSide + 1)));
  }
  return Expect(u.size() == kSide * kSide && worst < 1e-6);
}

absl::Status RunDemo(const std::string& address, const std::string& metrics_url) {
  const Client gpu(address);
  ASSIGN_OR_RETURN(const v1::ServerInfo info, gpu.Info());
  absl::PrintF("Headrace %s on %s (%s)\n\n", info.version(), info.devices(0).name(),
               info.devices(0).model());
  absl::PrintF("%-17s %-7s %14s %14s\n", "operation", "answer", "first call", "later calls");
  for (const auto& [operation, run] :
       {std::pair("im2col", &Unfold), std::pair("gather_transform", &GatherProducts),
        std::pair("solve", &SolveRamp)}) {
    std::vector<double> seconds;  // In all: before the calls, after the first, and after the rest.
    for (const int calls : {0, 1, kRepeats}) {
      for (int i = 0; i < calls; ++i) RETURN_IF_ERROR(Within(operation, run(gpu)));
      ASSIGN_OR_RETURN(const MetricsPage page, MetricsPage::Fetch(metrics_url));
      seconds.push_back(page.Sum("headrace_request_duration_seconds_sum",
                                 {absl::StrFormat("op=\"%s\"", operation)}));
    }
    absl::PrintF("%-17s %-7s %11.3f ms %11.3f ms\n", operation, "right",
                 1e3 * (seconds[1] - seconds[0]), 1e3 * (seconds[2] - seconds[1]) / kRepeats);
  }
  absl::PrintF("\nLatencies are means from %s\n", metrics_url);
  return absl::OkStatus();
}

}  // namespace
}  // namespace headrace::client

int main(int argc, char** argv) {
  if (argc != 1 && argc != 3) {
    absl::FPrintF(stderr, "usage: headrace-demo [HOST:PORT METRICS_URL]\n");
    return 2;
  }
  const absl::Status status =
      headrace::client::RunDemo(argc == 3 ? argv[1] : "127.0.0.1:50051",
                                argc == 3 ? argv[2] : "http://127.0.0.1:9464/metrics");
  if (!status.ok()) absl::FPrintF(stderr, "headrace-demo: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
