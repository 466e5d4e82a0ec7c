// A device with the CPU's kernels and a GPU's manners.
#pragma once

#include "absl/synchronization/mutex.h"
#include "kernels/backend/device.h"

namespace headrace::testing {

// Does no work until a stream is waited for, stages its copies, and poisons memory when it is
// allocated and when it is freed. That shows up the mistakes of lifetime and order that the CPU's
// own streams hide.
class DeferredDevice : public Device {
 public:
  explicit DeferredDevice(int64_t memory_bytes = int64_t{4} << 30);

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(Priority priority) override;

  // From Pause to Resume, waiting for a stream blocks.
  void Pause();
  void Resume();

  // Returns once `streams` are blocked.
  void AwaitBlocked(int streams);

  // Makes every wait fail from now on, or work again if `status` is OK.
  void FailWaits(const absl::Status& status);

  // Makes allocations of exactly this size fail.
  void FailAllocationsOf(int64_t bytes) { failing_bytes_ = bytes; }

  // The most memory that its streams' allocations have held at once since the last call, beyond
  // what they held then. A stream packs small buffers into blocks, which count whole.
  int64_t TakePeakBytes();

 private:
  class DeferredStream;

  absl::Status PassGate();
  void CountBytes(int64_t change);

  std::atomic<int64_t> failing_bytes_ = -1;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  int blocked_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  int64_t added_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Since TakePeakBytes.
  int64_t peak_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace::testing
