// Work that need not be done again for inputs that never change.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "kernels/backend/device.h"

namespace headrace {

// Holds what a task worked out from a stored operator, such as a multigrid hierarchy, on one
// device. It may be dropped at any time, and is then worked out again. Thread-safe.
class SetupCache {
 public:
  // Null if nothing is held for `device`. T is the type that was given to Keep.
  template <typename T>
  std::shared_ptr<const T> Find(const Device& device) const {
    const absl::MutexLock lock(&mutex_);
    return device_ == &device ? std::static_pointer_cast<const T>(setup_) : nullptr;
  }

  // Replaces what is held, if the device's budget has `bytes` to spare. Other streams will read
  // `setup`, so the work that makes it must have been waited for, and it holds no packed memory.
  void Keep(Device& device, std::shared_ptr<const void> setup, int64_t bytes) {
    Drop();
    absl::StatusOr<Reservation> room = device.memory().Reserve(bytes);
    if (!room.ok()) return;
    const void* const address = setup.get();
    auto both = std::make_shared<std::pair<Reservation, std::shared_ptr<const void>>>(
        *std::move(room), std::move(setup));
    const absl::MutexLock lock(&mutex_);
    device_ = &device;
    setup_ = {std::move(both), address};
  }

  void Drop() {
    const absl::MutexLock lock(&mutex_);
    device_ = nullptr;
    setup_.reset();
  }

  // Drops what is held on `device`, unless a task is using it.
  void DropIfIdle(const Device& device) {
    const absl::MutexLock lock(&mutex_);
    if (device_ == &device && setup_.use_count() == 1) setup_.reset();
  }

 private:
  mutable absl::Mutex mutex_;
  const Device* device_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::shared_ptr<const void> setup_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
