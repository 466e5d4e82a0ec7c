// The whole server on the test device, whose memory is poisoned and which fails on demand.
#include <future>
#include <semaphore>
#include <thread>

#include "absl/time/clock.h"
#include "client/cpp/demo/metrics_page.h"
#include "headrace/client.h"
#include "server/application.h"
#include "tests/service/raw_call.h"
#include "tests/support/deferred_device.h"
#include "tests/support/host_tensor.h"

namespace headrace::testing {
namespace {

using client::Array;
using ::testing::Each;
using ::testing::ElementsAre;

class FaultTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::promise<std::pair<int, int>> ports;
    ended_ = std::async(std::launch::async, [&] {
      return Serve({.listen = "127.0.0.1:0", .metrics_listen = "127.0.0.1:0"}, {&device_}, host_,
                   {[&](int grpc, int metrics) { ports.set_value({grpc, metrics}); },
                    [&](absl::Duration time) {
                      return stops_.try_acquire_for(absl::ToChronoNanoseconds(time));
                    }});
    });
    const auto [grpc, metrics] = ports.get_future().get();
    address_ = absl::StrCat("127.0.0.1:", grpc);
    metrics_url_ = absl::StrCat("http://127.0.0.1:", metrics, "/metrics");
    gpu_.emplace(address_);
  }

  void TearDown() override {
    gpu_.reset();
    stops_.release();
    if (ended_.valid()) {
      EXPECT_THAT(ended_.get(), IsOk());
    }
    EXPECT_EQ(host_.used_bytes() + device_.memory().used_bytes(), 0);
  }

  void AwaitMetric(absl::string_view name, double value) const {
    const absl::Time limit = absl::Now() + absl::Seconds(60);
    while (Must(MetricsPage::Fetch(metrics_url_)).Sum(name) != value) {
      ASSERT_LT(absl::Now(), limit) << name;
    }
  }

  absl::StatusOr<std::vector<int32_t>> Lookup(std::vector<int32_t> a,
                                              std::vector<int32_t> i) const {
    ASSIGN_OR_RETURN(const auto result, gpu_->Gather("a[i]", {{"a", Array::Of(std::move(a))},
                                                              {"i", Array::Of(std::move(i))}}));
    return result.outputs[0].ToVector<int32_t>();
  }

  DeferredDevice device_;
  Budget host_{"host memory", 1 << 30};
  std::counting_semaphore<> stops_{0};
  std::future<absl::Status> ended_;
  std::string address_;
  std::string metrics_url_;
  std::optional<client::Client> gpu_;
};

TEST_F(FaultTest, NoPoisonReachesAReply) {
  for (const int64_t side : {1, 7, 300}) {
    const std::vector<float> zeros(side * side);
    const auto all_zero = [](const absl::StatusOr<client::Result>& result) {
      EXPECT_THAT(Must(Must(result).outputs[0].ToVector<float>()), Each(0));
    };
    all_zero(
        gpu_->Im2col(Array::Of(zeros, {1, 1, side, side}), {.kernel = {3}, .padding = {{4, 2}}}));
    all_zero(gpu_->Gather("a[i]",
                          {{"a", Array::Of(zeros)}, {"i", Array::Of(std::vector(side * side, -9))}},
                          {.mode = v1::GatherTransformRequest::MODE_FILL}));
    all_zero(gpu_->Solve({.shape = {side, side}}, Array::Of(zeros, {side, side})));
    all_zero(gpu_->Solve({.shape = {side, side}}, Array::Of(zeros, {side, side}), {.sweeps = 0}));
    EXPECT_THAT(Lookup({1}, std::vector(side * side, 2)),
                FailsWith(absl::StatusCode::kOutOfRange, "index 2 at position 0"));
  }
}

TEST_F(FaultTest, RunningOutOfMemoryFailsOneCall) {
  device_.FailAllocationsOf(400'000);
  EXPECT_THAT(Lookup(std::vector(100'000, 1), {0}),
              FailsWith(absl::StatusCode::kResourceExhausted, "injected"));
  EXPECT_THAT(Must(Lookup({4, 5}, {1})), ElementsAre(5));
}

TEST_F(FaultTest, ALostDeviceFailsEveryWaitingCallAndEndsTheServer) {
  device_.Pause();
  std::vector<std::future<absl::StatusOr<client::Result>>> calls;
  for (int64_t side = 20; side < 30; ++side) {
    calls.push_back(std::async(std::launch::async, [this, side] {
      return gpu_->Solve({.shape = {side, side}}, 1.0, {.sweeps = 100'000});
    }));
  }
  device_.AwaitBlocked(3);
  AwaitMetric("headrace_queue_depth", 7);
  RawStream health(address_, "/grpc.health.v1.Health/Watch", "");
  EXPECT_EQ(Must(health.Next()), "\x08\x01");  // SERVING

  device_.FailWaits(absl::UnavailableError("fell off the bus"));
  device_.Resume();

  EXPECT_EQ(Must(health.Next()), "\x08\x02");  // NOT_SERVING
  for (auto& call : calls) EXPECT_THAT(call.get(), FailsWith(absl::StatusCode::kUnavailable, ""));
  EXPECT_THAT(ended_.get(), FailsWith(absl::StatusCode::kUnavailable, "losing a device"));
}

TEST_F(FaultTest, ADeviceLostDuringAnUploadEndsTheServer) {
  device_.FailWaits(absl::UnavailableError("fell off the bus"));
  EXPECT_THAT(gpu_->Put(Array::Of<float>({1})), FailsWith(absl::StatusCode::kUnavailable, ""));
  EXPECT_THAT(ended_.get(), FailsWith(absl::StatusCode::kUnavailable, "losing a device"));
}

TEST_F(FaultTest, AThousandCancellationsLeaveNothingBehind) {
  std::vector<std::jthread> callers(20);
  for (std::jthread& caller : callers) {
    caller = std::jthread([this] {
      for (int i = 0; i < 50; ++i) {
        EXPECT_THAT(gpu_->Solve({.shape = {20 + i % 3, 20}}, 1.0, {.sweeps = INT64_MAX},
                                {.timeout = absl::Milliseconds(5 + i % 10)}),
                    FailsWith(absl::StatusCode::kDeadlineExceeded, ""));
      }
    });
  }
  callers.clear();

  for (const char* gauge :
       {"headrace_memory_used_bytes", "headrace_queue_depth", "headrace_streams_busy"}) {
    AwaitMetric(gauge, 0);
  }
  EXPECT_GT(device_.counters().launches, 0);
  EXPECT_THAT(Must(Must(gpu_->Solve({.shape = {1, 1}}, 2.0)).outputs[0].ToVector<double>()),
              ElementsAre(::testing::DoubleNear(0.5, 1e-8)));
}

}  // namespace
}  // namespace headrace::testing
