// The operations through gRPC, with the C++ client.
#include <latch>
#include <thread>

#include "absl/time/clock.h"
#include "headrace/client.h"
#include "tests/service/server_process.h"
#include "tests/support/host_tensor.h"

namespace headrace::testing {
namespace {

using client::Array;
using ::testing::ElementsAre;

class ComputeTest : public ::testing::Test {
 protected:
  const ServerProcess server_;
  const client::Client gpu_{server_.address()};
};

// One of the three operations, on data drawn from `seed`.
absl::StatusOr<client::Result> CallWithSeed(const client::Client& gpu, int operation,
                                            unsigned seed) {
  const Array image = Array::Of(RandomReals<float>(400, seed), {20, 20});
  if (operation == 0) {
    return gpu.Im2col(Array{image.dtype, {1, 1, 20, 20}, image.bytes}, {.kernel = {3}});
  }
  if (operation == 1) {
    return gpu.Gather(
        "a[i] * s + 0.5",
        {{"a", image}, {"i", Array::Of<int32_t>({3, 1, -1})}, {"s", client::Number(1.0 + seed)}});
  }
  return gpu.Solve({.shape = {20, 20}}, image,
                   {.method = v1::SolveRequest::METHOD_GAUSS_SEIDEL, .omega = 1.7});
}

TEST_F(ComputeTest, SixtyFourClientsGetTheBitsThatEachGetsAlone) {
  constexpr int kClients = 64;
  constexpr int kRounds = 5;
  std::vector<std::array<absl::Cord, 3>> alone(kClients);
  for (int i = 0; i < 3 * kClients; ++i) {
    alone[i / 3][i % 3] = Must(CallWithSeed(gpu_, i % 3, i / 3)).outputs[0].bytes;
  }

  std::latch ready(kClients);
  std::vector<std::jthread> clients;
  clients.reserve(kClients);
  for (int seed = 0; seed < kClients; ++seed) {
    clients.emplace_back([&, seed] {
      const client::Client own(server_.address());
      ready.arrive_and_wait();
      for (int i = 0; i < 3 * kRounds; ++i) {
        EXPECT_TRUE(Must(CallWithSeed(own, i % 3, seed)).outputs[0].bytes == alone[seed][i % 3]);
      }
    });
  }
  clients.clear();

  const MetricsPage metrics = server_.Metrics();
  EXPECT_EQ(metrics.Sum("headrace_batch_size_sum"), 3 * kClients * (kRounds + 1));
  EXPECT_LT(metrics.Sum("headrace_batch_size_count"), metrics.Sum("headrace_batch_size_sum"));
}

TEST_F(ComputeTest, BadInputGetsAClearErrorAndTheNextCallWorks) {
  const Array good = Array::Of<float>({1, 2, 3, 4}, {1, 1, 2, 2});
  const auto unfold = [&](const Array& x) { return gpu_.Im2col(x, {.kernel = {2}}); };
  EXPECT_THAT(unfold({good.dtype, {1, 1, 2, 3}, good.bytes}),
              IsInvalid("x: data has 16 bytes; expected 24"));
  EXPECT_THAT(unfold({good.dtype, {1, 1, -2, -2}, good.bytes}), IsInvalid("negative size"));
  EXPECT_THAT(unfold({good.dtype, {int64_t{1} << 62, 4, 2, 2}, {}}), IsInvalid("too large"));
  EXPECT_THAT(unfold({static_cast<v1::DType>(99), good.shape, good.bytes}),
              IsInvalid("dtype is 99"));
  EXPECT_THAT(gpu_.Im2col(good, {.kernel = {2}, .layout = static_cast<v1::Window::Layout>(9)}),
              IsInvalid("layout is 9"));
  EXPECT_THAT(gpu_.Gather("a[0] + )", {{"a", good}}), IsInvalid("column 8"));
  EXPECT_THAT(gpu_.Gather(std::string(10'000, 'z'), {}), IsInvalid("unknown name 'zzz"));
  EXPECT_THAT(gpu_.Gather("a[1]", {{"a", good}}),
              FailsWith(absl::StatusCode::kOutOfRange, "index 1"));
  EXPECT_THAT(gpu_.Solve({.shape = {2, 2}}, 1.0, {.omega = 2}), IsInvalid("omega is 2"));

  EXPECT_THAT(Must(Must(unfold(good)).outputs[0].ToVector<float>()), ElementsAre(1, 2, 3, 4));
  const MetricsPage metrics = server_.Metrics();
  const char* const requests = "headrace_request_duration_seconds_count";
  EXPECT_EQ(metrics.Sum(requests, {R"(op="im2col")", R"(code="INVALID_ARGUMENT")"}), 5);
  EXPECT_EQ(metrics.Sum(requests, {R"(op="im2col")", R"(code="OK")"}), 1);
  EXPECT_EQ(metrics.Sum("headrace_phase_duration_seconds_count", {R"(op="im2col")"}), 4);
  EXPECT_EQ(metrics.Sum("headrace_build_info"), 1);
}

TEST_F(ComputeTest, AnExpiredSolveStopsAndGivesItsMemoryBack) {
  EXPECT_THAT(gpu_.Solve({.shape = {300, 300}}, 1.0, {.sweeps = int64_t{1} << 60},
                         {.timeout = absl::Milliseconds(200)}),
              FailsWith(absl::StatusCode::kDeadlineExceeded, ""));

  const absl::Time limit = absl::Now() + absl::Seconds(20);
  while (server_.Metrics().Sum("headrace_memory_used_bytes") > 0) ASSERT_LT(absl::Now(), limit);
  EXPECT_EQ(server_.Metrics().Sum("headrace_request_duration_seconds_count", {R"(op="solve")"}), 1);
}

}  // namespace
}  // namespace headrace::testing
