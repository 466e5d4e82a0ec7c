// Keeps a GPU's sensors away from the threads that must not wait.
#pragma once

#include <memory>
#include <thread>

#include "absl/time/time.h"
#include "kernels/cuda/sensors.h"

namespace headrace {

// Reads the sensors again and again on a thread of its own. A read that hangs holds up neither
// Latest nor, for more than a moment, the destructor. Thread-safe.
class SensorWatch {
 public:
  static constexpr absl::Duration kStaleAfter = absl::Seconds(10);

  struct Sample {
    cuda::SensorValues values;  // Empty once stale: no number is better than an old one.
    absl::Duration age;         // Since a read last returned, or else since the start.
  };

  explicit SensorWatch(cuda::ReadSensors read, absl::Duration period = absl::Seconds(1));
  ~SensorWatch();

  Sample Latest(absl::Time now) const;

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace headrace
