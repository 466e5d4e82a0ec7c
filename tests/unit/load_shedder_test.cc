#include "server/scheduling/load_shedder.h"

#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

constexpr absl::Time kStart = absl::UnixEpoch();
const absl::Time kLater = kStart + absl::Seconds(1);

LoadShedder::Shares OfHost(double needed, double free = 1) { return {{{needed, free}}}; }

TEST(LoadShedder, RefusesAFloodOnceItBacksUpButNotItsNeighbour) {
  const auto shedder = std::make_shared<LoadShedder>();
  std::vector<LoadShedder::Pass> flood(size_t{2} * LoadShedder::kAssuredCalls);
  for (LoadShedder::Pass& pass : flood) pass = Must(shedder->Enter(1, OfHost(0), kStart));
  const auto end_one = [&](absl::Duration waited) {
    flood.back().NoteWait(waited, kLater);
    flood.pop_back();
  };

  const absl::Status refused = shedder->Enter(1, OfHost(0), kLater).status();
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kResourceExhausted, "a retry can help"));
  EXPECT_GT(RetryHint(refused), absl::ZeroDuration());
  EXPECT_TRUE(shedder->Enter(2, OfHost(0), kLater).ok());

  end_one(absl::Seconds(1));
  EXPECT_FALSE(shedder->Enter(1, OfHost(0), kLater).ok());
  end_one(absl::Milliseconds(1));
  EXPECT_TRUE(shedder->Enter(1, OfHost(0), kLater).ok());
}

TEST(LoadShedder, KeepsTheLastMemoryForCallersThatHaveLittle) {
  const auto shedder = std::make_shared<LoadShedder>();
  const LoadShedder::Pass hog = Must(shedder->Enter(1, OfHost(0.8), kStart));
  const LoadShedder::Pass modest = Must(shedder->Enter(2, OfHost(0.001), kStart));

  EXPECT_THAT(shedder->Enter(1, OfHost(0.001), kStart).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "memory"));
  EXPECT_TRUE(shedder->Enter(2, OfHost(0.001), kStart).ok());
  EXPECT_FALSE(shedder->Enter(2, OfHost(0.1), kStart).ok());
  EXPECT_TRUE(shedder->Enter(3, OfHost(0.1), kStart).ok());
}

TEST(LoadShedder, KeepsAPartOfWhatStoredDataLeaves) {
  const auto shedder = std::make_shared<LoadShedder>();
  const LoadShedder::Pass hog = Must(shedder->Enter(1, OfHost(0.25, 0.4), kStart));

  EXPECT_TRUE(shedder->Enter(1, OfHost(0.04, 0.15), kStart).ok());
  EXPECT_FALSE(shedder->Enter(1, OfHost(0.06, 0.15), kStart).ok());
}

TEST(LoadShedder, LeavesAnEmptyDeviceOpenBesideAFullHost) {
  const auto shedder = std::make_shared<LoadShedder>();
  const auto of_device = [](double needed, double free) {
    return LoadShedder::Shares{{{0.001, 0.06}, {needed, free}}};
  };
  const LoadShedder::Pass first = Must(shedder->Enter(1, of_device(0.3, 1), kStart));

  EXPECT_TRUE(shedder->Enter(1, of_device(0.4, 0.7), kStart).ok());
  EXPECT_FALSE(shedder->Enter(1, of_device(0.5, 0.7), kStart).ok());
}

}  // namespace
}  // namespace headrace::testing
