// The C++ client before three real servers.
#include <csignal>
#include <deque>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/cpp/internal/addresses.h"
#include "headrace/client.h"
#include "kernels/core/status.h"
#include "tests/service/server_process.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

using absl::StatusCode;
using client::Array;
using client::Client;
using ::testing::ElementsAre;

absl::StatusOr<int32_t> PlusOne(const Client& gpu, const client::Arguments& x) {
  ASSIGN_OR_RETURN(const client::Result result, gpu.Gather("x + 1", x));
  ASSIGN_OR_RETURN(const auto elements, result.outputs.at(0).ToVector<int32_t>());
  return elements.at(0);
}

Array Holding(int32_t value) { return Array::Of(std::vector{value}); }

class ReplicasTest : public ::testing::Test {
 protected:
  ReplicasTest() {
    std::vector<std::string> addresses;
    for (auto& replica : replicas_) {
      replica.emplace(std::vector<std::string>{"--device-memory", "1GiB"});
      addresses.push_back(replica->address());
    }
    gpu_.emplace(absl::StrJoin(addresses, ","));
  }

  double Calls(int replica) const {
    return replicas_[replica]->Metrics().Sum("headrace_request_duration_seconds_count",
                                             {R"(op="gather_transform")", R"(code="OK")"});
  }

  void AwaitCallsAt(int replica) const {
    const absl::Time limit = absl::Now() + absl::Seconds(30);
    for (const double before = Calls(replica); Calls(replica) == before;) {
      ASSERT_LT(absl::Now(), limit);
      EXPECT_EQ(Must(PlusOne(*gpu_, {{"x", Holding(1)}})), 2);
    }
  }

  void Kill(int replica) {
    replicas_[replica]->Signal(SIGKILL);
    replicas_[replica]->Wait();
  }

  std::array<std::optional<ServerProcess>, 3> replicas_;
  std::optional<Client> gpu_;
};

TEST_F(ReplicasTest, ShareStatelessCallsAndFailNoneWhenOneDrainsAndOneIsKilled) {
  for (int replica = 0; replica < 3; ++replica) AwaitCallsAt(replica);
  const std::array before = {Calls(0), Calls(1), Calls(2)};
  for (int i = 0; i < 90; ++i) ASSERT_THAT(PlusOne(*gpu_, {{"x", Holding(i)}}), IsOk());
  for (int replica = 0; replica < 3; ++replica) {
    EXPECT_NEAR(Calls(replica) - before[replica], 30, 6);
  }

  std::deque<std::jthread> load;
  for (int thread = 0; thread < 3; ++thread) {
    load.emplace_back([this](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i) {
        ASSERT_EQ(PlusOne(*gpu_, {{"x", Holding(i)}}), absl::StatusOr<int32_t>(i + 1));
      }
    });
  }
  AwaitCallsAt(0);
  replicas_[0]->Signal(SIGTERM);
  AwaitCallsAt(1);
  Kill(1);
  for (int i = 0; i < 10; ++i) AwaitCallsAt(2);
}

TEST_F(ReplicasTest, KeepStoredDataOnOneAndSaySoWhenItIsLost) {
  const auto first = Must(gpu_->Put(Holding(1)));
  const auto second = Must(gpu_->Gather("x + 1", {{"x", Holding(1)}}, {}, {.keep = true})).kept[0];
  for (int i = 0; i < 6; ++i) EXPECT_EQ(Must(PlusOne(*gpu_, {{"x", second}})), 3);
  const auto home = std::ranges::find_if(replicas_, [](const auto& replica) {
    return replica->Metrics().Sum("headrace_stored_ids") == 2;
  });
  ASSERT_NE(home, replicas_.end());

  Kill(static_cast<int>(home - replicas_.begin()));
  EXPECT_THAT(PlusOne(*gpu_, {{"x", first}}),
              FailsWith(StatusCode::kUnavailable, "the replica that holds"));
  const auto again = Must(gpu_->Put(Holding(7)));
  EXPECT_EQ(Must(PlusOne(*gpu_, {{"x", again}})), 8);
  EXPECT_THAT(PlusOne(*gpu_, {{"x", first}}), FailsWith(StatusCode::kNotFound, "another server"));
}

TEST_F(ReplicasTest, BringAResultTooLargeForAReplyByWayOfTheHome) {
  const Array ones = Array::Of(std::vector<uint8_t>(1 << 20, 1), {1, 1, 1 << 20});
  const Array patches = Must(gpu_->Im2col(ones, {.kernel = {257}})).outputs.at(0);

  EXPECT_THAT(patches.shape, ElementsAre(1, 257, (1 << 20) - 256));
  EXPECT_EQ(patches.bytes[patches.bytes.size() - 1], 1);
}

TEST(Addresses, FollowANameAndOutlastAFailedLookUp) {
  std::vector<std::string> answer = {"127.0.0.2:1"};
  const client::Addresses addresses("dns:///gpus.test:1", [&](const std::string& entry) {
    EXPECT_EQ(entry, "gpus.test:1");
    return answer;
  });
  EXPECT_THAT(*addresses.Current(), ElementsAre("127.0.0.2:1"));
  answer = {"[::1]:1", "127.0.0.2:1"};
  EXPECT_EQ(client::GrpcTarget(*addresses.Fresh()), "ipv6:[::ffff:127.0.0.2]:1,[::1]:1");
  answer = {};
  EXPECT_EQ(addresses.Fresh()->size(), 2);
}

}  // namespace
}  // namespace headrace::testing
