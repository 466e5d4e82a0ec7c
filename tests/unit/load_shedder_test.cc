#include "server/scheduling/load_shedder.h"

#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

constexpr absl::Time kStart = absl::UnixEpoch();
const absl::Time kLater = kStart + absl::Seconds(1);

TEST(LoadShedder, RefusesAFloodOnceItBacksUpButNotItsNeighbour) {
  const auto shedder = std::make_shared<LoadShedder>();
  std::vector<LoadShedder::Pass> flood(size_t{2} * LoadShedder::kAssuredCalls);
  for (LoadShedder::Pass& pass : flood) pass = Must(shedder->Enter(1, {0}, kStart));
  const auto end_one = [&](absl::Duration waited) {
    flood.back().NoteWait(waited, kLater);
    flood.pop_back();
  };

  const absl::Status refused = shedder->Enter(1, {0}, kLater).status();
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kResourceExhausted, "a retry can help"));
  EXPECT_GT(RetryHint(refused), absl::ZeroDuration());
  EXPECT_TRUE(shedder->Enter(2, {0}, kLater).ok());

  end_one(absl::Seconds(1));
  EXPECT_FALSE(shedder->Enter(1, {0}, kLater).ok());
  end_one(absl::Milliseconds(1));
  EXPECT_TRUE(shedder->Enter(1, {0}, kLater).ok());
}

TEST(LoadShedder, KeepsTheLastMemoryForCallersThatHaveLittle) {
  const auto shedder = std::make_shared<LoadShedder>();
  const LoadShedder::Pass hog = Must(shedder->Enter(1, {0.8}, kStart));
  const LoadShedder::Pass modest = Must(shedder->Enter(2, {0.001}, kStart));

  EXPECT_THAT(shedder->Enter(1, {0.001}, kStart).status(),
              FailsWith(absl::StatusCode::kResourceExhausted, "memory"));
  EXPECT_TRUE(shedder->Enter(2, {0.001}, kStart).ok());
  EXPECT_FALSE(shedder->Enter(2, {0.1}, kStart).ok());
  EXPECT_TRUE(shedder->Enter(3, {0.1}, kStart).ok());
}

TEST(LoadShedder, KeepsAPartOfWhatStoredDataLeaves) {
  const auto shedder = std::make_shared<LoadShedder>();
  const LoadShedder::Pass hog = Must(shedder->Enter(1, {.needed = 0.25, .free = 0.4}, kStart));

  EXPECT_TRUE(shedder->Enter(1, {.needed = 0.04, .free = 0.15}, kStart).ok());
  EXPECT_FALSE(shedder->Enter(1, {.needed = 0.06, .free = 0.15}, kStart).ok());
}

}  // namespace
}  // namespace headrace::testing
