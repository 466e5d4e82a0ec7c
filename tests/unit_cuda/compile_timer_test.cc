#include "kernels/cuda/compile_timer.h"

#include <thread>

#include "absl/synchronization/notification.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

using cuda::CompileTimer;

constexpr absl::Duration kLong = absl::Minutes(1);

absl::StatusOr<std::string> Quick(std::atomic<bool>& /*cancelled*/) { return "code"; }

auto IsRefused(const std::string& text) {
  return FailsWith(absl::StatusCode::kResourceExhausted, text);
}

TEST(CompileTimer, CancelsWhatOverrunsAndTakesTheSourceAgain) {
  CompileTimer timer({.time_to_stop = kLong});
  const auto until_cancelled = [](std::atomic<bool>& cancelled) {
    while (!cancelled) std::this_thread::yield();
    return "half";
  };

  EXPECT_THAT(timer.Run("a", absl::ZeroDuration(), until_cancelled), IsRefused("the time limit"));
  EXPECT_EQ(Must(timer.Run("a", kLong, Quick)), "code");
}

TEST(CompileTimer, LeavesBehindOnlyAFewThatWillNotStop) {
  CompileTimer timer({.time_to_stop = absl::ZeroDuration(), .stragglers = 2});
  const auto released = std::make_shared<absl::Notification>();
  const auto stuck = [released](std::atomic<bool>& /*cancelled*/) {
    released->WaitForNotification();
    return "late";
  };

  EXPECT_THAT(timer.Run("a", absl::ZeroDuration(), stuck), IsRefused("the time limit"));
  EXPECT_THAT(timer.Run("a", kLong, Quick), IsRefused("the time limit"));
  EXPECT_THAT(timer.Run("b", kLong, Quick), IsOk());
  EXPECT_THAT(timer.Run("b", absl::ZeroDuration(), stuck), IsRefused("the time limit"));
  EXPECT_THAT(timer.Run("c", kLong, Quick), IsRefused("2 compilations past the time limit"));

  released->Notify();
  const absl::Time deadline = absl::Now() + kLong;
  while (!timer.Run("a", kLong, Quick).ok()) ASSERT_LT(absl::Now(), deadline);
}

}  // namespace
}  // namespace headrace::testing
