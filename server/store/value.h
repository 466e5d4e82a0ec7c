// The one type for inline inputs, results and stored tensors.
#pragma once

#include <atomic>
#include <memory>

#include "absl/strings/cord.h"
#include "absl/synchronization/mutex.h"
#include "kernels/backend/device.h"
#include "kernels/core/tensor_type.h"

namespace headrace {

// Where some bytes are. Holding a Location keeps them there, whatever becomes of their value.
struct Location {
  Device* device = nullptr;  // Null for the host.
  Buffer buffer;
  absl::Cord host;
};

// Bytes that never change, but may move. Thread-safe.
class Storage {
 public:
  // A device buffer carries its own reservation; `host_room` is that of host bytes.
  Storage(Location location, Reservation host_room)
      : location_(std::move(location)), host_room_(std::move(host_room)) {}

  // Counts as a use.
  Location Locate();

  // Whether the bytes are on `device`, and nothing else holds them there.
  bool IsIdleOn(const Device& device) const;

  // `location` must hold the same bytes.
  void MoveTo(Location location, Reservation host_room);

  // Greater for a storage that was used later.
  uint64_t last_use() const { return last_use_; }

 private:
  mutable absl::Mutex mutex_;
  Location location_ ABSL_GUARDED_BY(mutex_);
  Reservation host_room_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> last_use_ = 0;
};

// An immutable tensor. Copies share its storage.
class Value {
 public:
  static Value OnHost(TensorType type, absl::Cord bytes, Reservation room = {}) {
    return {std::move(type),
            std::make_shared<Storage>(Location{.host = std::move(bytes)}, std::move(room))};
  }

  static Value OnDevice(TensorType type, Device& device, Buffer buffer) {
    return {std::move(type),
            std::make_shared<Storage>(Location{&device, std::move(buffer)}, Reservation())};
  }

  const TensorType& type() const { return type_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  Location Locate() const { return storage_->Locate(); }

 private:
  Value(TensorType type, std::shared_ptr<Storage> storage)
      : type_(std::move(type)), storage_(std::move(storage)) {}

  TensorType type_;
  std::shared_ptr<Storage> storage_;
};

}  // namespace headrace
