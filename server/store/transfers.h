// Copies between host and device that belong to no step.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "kernels/backend/stream.h"

namespace headrace {

// Every function blocks, on a stream borrowed for the purpose; there are as many streams as there
// have been callers at once. Thread-safe.
class Transfers {
 public:
  // Set before the first transfer. Must not block.
  std::function<void(const Device&, const absl::Status&)> device_lost = [](auto&, auto&) {};

  // Device memory that holds `room` for as long as it lives.
  absl::StatusOr<Buffer> Allocate(Device& device, int64_t bytes, Reservation room);

  absl::Status Write(Device& device, const absl::Cord& bytes, std::byte* to);
  absl::StatusOr<absl::Cord> Read(Device& device, const Buffer& from);

 private:
  // Lends `use` a stream, and waits for it.
  absl::Status WithStream(Device& device, absl::FunctionRef<absl::Status(Stream&)> use);

  absl::Mutex mutex_;
  absl::flat_hash_map<Device*, std::vector<std::unique_ptr<Stream>>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
