// Where stored values live: on a device while it has room, and on the host otherwise.
#pragma once

#include <memory>
#include <vector>

#include "kernels/backend/setup_cache.h"
#include "server/store/transfers.h"
#include "server/store/value.h"

namespace headrace {

// The host memory that goes to keeping track of an id and its value, wherever the bytes are.
inline constexpr int64_t kIdBytes = 1 << 10;

// What a stored value counts for where its bytes are, however few they are.
constexpr int64_t StoredBytes(int64_t bytes) { return RoundUp(bytes + 1, kAlignmentBytes); }

// Thread-safe.
class Residency {
 public:
  Residency(std::vector<Device*> devices, Budget& host)
      : devices_(std::move(devices)), host_(host) {}

  const std::vector<Device*>& devices() const { return devices_; }
  Budget& host() { return host_; }
  Transfers& transfers() { return transfers_; }

  // Lets MakeRoom spill the value, or drop the cache, for as long as it lives.
  void Track(const Value& value);
  void Track(const std::shared_ptr<SetupCache>& cache);

  // Reserves memory that will stay reserved. Leaves a sixteenth of the host's to passing calls, so
  // that a full server can still work on what it holds.
  absl::StatusOr<Reservation> ReserveToStore(Budget& budget, int64_t bytes);

  // Ids may take half of that sixteenth, so that a device with room can be used beside a full host.
  absl::StatusOr<Reservation> ReserveIds(int64_t count) {
    return host_.Reserve(count * kIdBytes, host_.limit_bytes() / 32);
  }

  // Reserves device memory, first dropping idle caches and spilling the values that have been idle
  // longest, if that is needed and enough. Blocks.
  absl::StatusOr<Reservation> MakeRoom(Device& device, int64_t bytes);

  // Moves `value` to `device`, if it is elsewhere, and returns its bytes there. Blocks.
  absl::StatusOr<Buffer> Bring(const Value& value, Device& device);

  // Some of a value's bytes, wherever they are. Blocks.
  absl::StatusOr<absl::Cord> Read(const Location& location, int64_t offset, int64_t bytes);

  // The bytes moved off devices to make room, since the start.
  int64_t spilled_bytes() const { return spilled_bytes_; }

 private:
  struct Tracked {
    std::weak_ptr<Storage> storage;
    int64_t bytes;
    std::weak_ptr<SetupCache> cache;
  };

  void Add(Tracked tracked);
  absl::Status Spill(Storage& storage, int64_t bytes);
  absl::StatusOr<Reservation> MakeRoomLocked(Device& device, int64_t bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(moving_);

  const std::vector<Device*> devices_;
  Budget& host_;
  Transfers transfers_;
  std::atomic<int64_t> spilled_bytes_ = 0;

  absl::Mutex moving_;  // One move at a time.
  absl::Mutex mutex_ ABSL_ACQUIRED_AFTER(moving_);
  std::vector<Tracked> tracked_ ABSL_GUARDED_BY(mutex_);
};

// `buffer`, which must be host memory, as a Cord that shares it.
absl::Cord ShareAsCord(const Buffer& buffer);

}  // namespace headrace
