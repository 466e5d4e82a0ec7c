#include "server/telemetry/sensor_watch.h"

#include <gtest/gtest.h>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"

namespace headrace {
namespace {

TEST(SensorWatch, ADriverThatHangsHoldsNothingUpAndItsLastValuesGoStale) {
  struct Driver {
    int reads = 0;
    absl::Notification hung;
    absl::Notification recovered;
  };
  const auto driver = std::make_shared<Driver>();
  const auto read_once_then_hang = [driver] {
    if (++driver->reads == 2) {
      driver->hung.Notify();
      driver->recovered.WaitForNotification();
    }
    return cuda::SensorValues{.temperature_celsius = 41};
  };
  const absl::Time start = absl::Now();
  {
    const SensorWatch watch(read_once_then_hang, absl::ZeroDuration());
    driver->hung.WaitForNotification();

    EXPECT_EQ(watch.Latest(start).values.temperature_celsius, 41);
    const SensorWatch::Sample later = watch.Latest(absl::Now() + 2 * SensorWatch::kStaleAfter);
    EXPECT_EQ(later.values.temperature_celsius, std::nullopt);
    EXPECT_GT(later.age, SensorWatch::kStaleAfter);
  }
  driver->recovered.Notify();
}

}  // namespace
}  // namespace headrace
