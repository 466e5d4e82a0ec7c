#include "server/telemetry/sensor_watch.h"

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"

namespace headrace {

// The thread may outlive the watch.
struct SensorWatch::Shared {
  absl::Notification stop;
  absl::Notification stopped;

  absl::Mutex mutex;
  cuda::SensorValues values ABSL_GUARDED_BY(mutex);
  absl::Time read_at ABSL_GUARDED_BY(mutex) = absl::Now();
};

SensorWatch::SensorWatch(cuda::ReadSensors read, absl::Duration period)
    : shared_(std::make_shared<Shared>()),
      thread_([shared = shared_, read = std::move(read), period] {
        do {
          const cuda::SensorValues values = read();
          const absl::MutexLock lock(&shared->mutex);
          shared->values = values;
          shared->read_at = absl::Now();
        } while (!shared->stop.WaitForNotificationWithTimeout(period));
        shared->stopped.Notify();
      }) {}

SensorWatch::~SensorWatch() {
  shared_->stop.Notify();
  const bool stopped = shared_->stopped.WaitForNotificationWithTimeout(absl::Milliseconds(500));
  stopped ? thread_.join() : thread_.detach();
}

SensorWatch::Sample SensorWatch::Latest(absl::Time now) const {
  const absl::MutexLock lock(&shared_->mutex);
  const absl::Duration age = std::max(now - shared_->read_at, absl::ZeroDuration());
  return {age < kStaleAfter ? shared_->values : cuda::SensorValues(), age};
}

}  // namespace headrace
