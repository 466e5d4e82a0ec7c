#include "server/store/incoming_tensor.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace headrace {

absl::StatusOr<std::shared_ptr<IncomingTensor>> IncomingTensor::Allocate(Residency& residency,
                                                                         const TensorType& type) {
  auto tensor = std::make_shared<IncomingTensor>(residency, type);
  ASSIGN_OR_RETURN(tensor->id_room_, residency.ReserveIds(1));
  Device& device = *std::ranges::max(residency.devices(), {},
                                     [](Device* d) { return d->memory().free_bytes(); });
  absl::StatusOr<Reservation> room = residency.ReserveToStore(device.memory(), type.bytes());
  if (room.ok()) {
    tensor->device_ = &device;
    ASSIGN_OR_RETURN(tensor->buffer_,
                     residency.transfers().Allocate(device, type.bytes(), *std::move(room)));
    return tensor;
  }
  // Of the two refusals, the one to pass on is that of the memory that could ever hold it.
  absl::StatusOr<Reservation> host_room = residency.ReserveToStore(residency.host(), type.bytes());
  if (!host_room.ok()) {
    return device.memory().limit_bytes() > residency.host().limit_bytes() ? room.status()
                                                                          : host_room.status();
  }
  tensor->host_room_ = *std::move(host_room);
  tensor->buffer_ = AllocateHostMemory(type.bytes());
  if (tensor->buffer_.data() == nullptr) return Shortage("the host is out of memory");
  return tensor;
}

absl::Status IncomingTensor::Write(int64_t offset, const absl::Cord& bytes) {
  if (device_ != nullptr) {
    return residency_.transfers().Write(*device_, bytes, buffer_.data() + offset);
  }
  Stream::CopyCord(bytes, buffer_.data() + offset);
  return absl::OkStatus();
}

Stored IncomingTensor::ToStored() {
  const Buffer buffer = std::exchange(buffer_, {});
  Value value = device_ != nullptr
                    ? Value::OnDevice(type_, *device_, buffer)
                    : Value::OnHost(type_, ShareAsCord(buffer), std::move(host_room_));
  residency_.Track(value);
  return {.values = {std::move(value)}, .room = std::move(id_room_)};
}

absl::StatusOr<std::shared_ptr<IncomingTensor>> IncomingTensors::Claim(const std::string& name,
                                                                       const TensorType& type,
                                                                       int64_t begin, int64_t end) {
  if (begin == end && type.bytes() > 0) return Invalid("part is empty; expected at least one byte");
  const absl::MutexLock lock(&mutex_);
  std::shared_ptr<IncomingTensor> tensor;
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    const auto overlaps = [&](const auto& part) { return begin < part.second && part.first < end; };
    const IncomingTensor& known = *found->second;
    if (begin < end && known.type_ == type && std::ranges::none_of(known.claimed_, overlaps)) {
      tensor = found->second;
    } else {
      by_name_.erase(found);
    }
  }
  if (tensor == nullptr) {
    ASSIGN_OR_RETURN(tensor, IncomingTensor::Allocate(residency_, type));
    tensor->name_ = name;
    by_name_[name] = tensor;
  }
  if (tensor->claimed_.size() == kMostParts) {
    return Invalid("a tensor has at most ", kMostParts, " parts");
  }
  tensor->claimed_.emplace_back(begin, end);
  return tensor;
}

std::optional<Stored> IncomingTensors::Complete(const std::shared_ptr<IncomingTensor>& tensor,
                                                int64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  tensor->complete_bytes_ += bytes;
  tensor->last_active_ = absl::Now();
  if (tensor->complete_bytes_ < tensor->type_.bytes()) return std::nullopt;
  Forget(*tensor);
  return tensor->ToStored();
}

void IncomingTensors::Abandon(const std::shared_ptr<IncomingTensor>& tensor) {
  const absl::MutexLock lock(&mutex_);
  Forget(*tensor);
}

void IncomingTensors::Forget(const IncomingTensor& tensor) {
  const auto found = by_name_.find(tensor.name_);
  if (found != by_name_.end() && found->second.get() == &tensor) by_name_.erase(found);
}

bool IncomingTensors::empty() const {
  const absl::MutexLock lock(&mutex_);
  return by_name_.empty();
}

void IncomingTensors::ExpireIdleSince(absl::Time time) {
  const absl::MutexLock lock(&mutex_);
  absl::erase_if(by_name_, [&](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->last_active_ < time;
  });
}

}  // namespace headrace
