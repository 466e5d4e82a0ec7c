#include "server/store/value.h"

#include <chrono>

namespace headrace {

Location Storage::Locate() {
  last_use_ = std::chrono::steady_clock::now().time_since_epoch().count();
  const absl::MutexLock lock(&mutex_);
  return location_;
}

bool Storage::IsIdleOn(const Device& device) const {
  const absl::MutexLock lock(&mutex_);
  return location_.device == &device && !location_.buffer.HasOtherOwners();
}

void Storage::MoveTo(Location location, Reservation host_room) {
  const absl::MutexLock lock(&mutex_);
  std::swap(location_, location);
  std::swap(host_room_, host_room);
}

}  // namespace headrace
