#include "server/store/transfers.h"

namespace headrace {

absl::Status Transfers::WithStream(Device& device, absl::FunctionRef<absl::Status(Stream&)> use) {
  std::unique_ptr<Stream> stream;
  {
    const absl::MutexLock lock(&mutex_);
    if (auto& idle = idle_[&device]; !idle.empty()) {
      stream = std::move(idle.back());
      idle.pop_back();
    }
  }
  if (stream == nullptr) {
    ASSIGN_OR_RETURN(stream, device.NewStream(Priority::kLow));
  }
  absl::Status status = use(*stream);
  status.Update(stream->Wait());
  if (absl::IsUnavailable(status)) device_lost(device, status);
  const absl::MutexLock lock(&mutex_);
  idle_[&device].push_back(std::move(stream));
  return status;
}

absl::StatusOr<Buffer> Transfers::Allocate(Device& device, int64_t bytes, Reservation room) {
  Buffer buffer;
  RETURN_IF_ERROR(WithStream(device, [&](Stream& stream) {
    ASSIGN_OR_RETURN(buffer, stream.Allocate(bytes));
    return absl::OkStatus();
  }));
  return buffer.With(std::move(room));
}

absl::Status Transfers::Write(Device& device, const absl::Cord& bytes, std::byte* to) {
  return WithStream(device, [&](Stream& stream) {
    stream.Write(bytes, to);
    return absl::OkStatus();
  });
}

absl::StatusOr<absl::Cord> Transfers::Read(Device& device, const Buffer& from) {
  absl::Cord bytes;
  RETURN_IF_ERROR(WithStream(device, [&](Stream& stream) {
    stream.Download(from, [&](absl::Cord received) { bytes = std::move(received); });
    return absl::OkStatus();
  }));
  return bytes;
}

}  // namespace headrace
