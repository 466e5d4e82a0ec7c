#include "server/scheduling/load_shedder.h"

#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

constexpr absl::Time kStart = absl::UnixEpoch();
const absl::Time kLater = kStart + absl::Seconds(1);

TEST(LoadShedder, RefusesAFloodOnceItBacksUpButNotItsNeighbour) {
  LoadShedder shedder;
  for (int i = 0; i < 2 * LoadShedder::kAssuredCalls; ++i)
    ASSERT_THAT(shedder.Enter(1, 0, kStart), IsOk());

  const absl::Status refused = shedder.Enter(1, 0, kLater);
  EXPECT_THAT(refused, FailsWith(absl::StatusCode::kResourceExhausted, "a retry can help"));
  EXPECT_GT(RetryHint(refused), absl::ZeroDuration());
  EXPECT_THAT(shedder.Enter(2, 0, kLater), IsOk());

  shedder.Leave(1, 0, absl::Seconds(1), kLater);
  EXPECT_FALSE(shedder.Enter(1, 0, kLater).ok());
  shedder.Leave(1, 0, absl::Milliseconds(1), kLater);
  EXPECT_THAT(shedder.Enter(1, 0, kLater), IsOk());
}

TEST(LoadShedder, KeepsTheLastMemoryForCallersWithNothingInFlight) {
  LoadShedder shedder;
  ASSERT_THAT(shedder.Enter(1, 0.7, kStart), IsOk());
  EXPECT_THAT(shedder.Enter(1, 0.1, kStart),
              FailsWith(absl::StatusCode::kResourceExhausted, "memory"));
  EXPECT_THAT(shedder.Enter(2, 0.1, kStart), IsOk());
}

}  // namespace
}  // namespace headrace::testing
