#include "server/store/residency.h"

#include <algorithm>

namespace headrace {
namespace {

// Long moves go piece by piece, so that they need little staging memory.
constexpr int64_t kPieceBytes = 16 << 20;

}  // namespace

absl::Cord ShareAsCord(const Buffer& buffer) {
  return absl::MakeCordFromExternal(absl::string_view(buffer.as<char>(), buffer.size()),
                                    [buffer] {});
}

void Residency::Track(const Value& value) {
  Add({.storage = value.storage(), .bytes = value.type().bytes()});
}

void Residency::Track(const std::shared_ptr<SetupCache>& cache) { Add({.cache = cache}); }

void Residency::Add(Tracked tracked) {
  const absl::MutexLock lock(&mutex_);
  if (tracked_.size() == tracked_.capacity()) {
    std::erase_if(tracked_,
                  [](const Tracked& t) { return t.storage.expired() && t.cache.expired(); });
    tracked_.reserve(2 * tracked_.size());
  }
  tracked_.push_back(std::move(tracked));
}

absl::StatusOr<Reservation> Residency::ReserveToStore(Budget& budget, int64_t bytes) {
  return budget.Reserve(StoredBytes(bytes), &budget == &host_ ? budget.limit_bytes() / 16 : 0);
}

absl::StatusOr<Reservation> Residency::MakeRoom(Device& device, int64_t bytes) {
  const absl::MutexLock lock(&moving_);
  return MakeRoomLocked(device, bytes);
}

absl::StatusOr<Reservation> Residency::MakeRoomLocked(Device& device, int64_t bytes) {
  Budget& memory = device.memory();
  absl::StatusOr<Reservation> room = memory.Reserve(bytes);
  if (room.ok() || bytes > memory.limit_bytes()) return room;

  struct Candidate {
    std::shared_ptr<Storage> storage;
    int64_t bytes;
    uint64_t last_use;
  };
  std::vector<Candidate> idle;
  int64_t idle_bytes = 0;
  const std::vector<Tracked> tracked = [&] {
    const absl::MutexLock lock(&mutex_);
    return tracked_;
  }();
  for (const Tracked& entry : tracked) {
    if (const auto cache = entry.cache.lock(); cache != nullptr && memory.free_bytes() < bytes) {
      cache->DropIfIdle(device);
    }
    if (const auto storage = entry.storage.lock();
        storage != nullptr && storage->IsIdleOn(device)) {
      idle.push_back({storage, entry.bytes, storage->last_use()});
      idle_bytes += StoredBytes(entry.bytes);
    }
  }
  if (&memory == &host_ || memory.free_bytes() + idle_bytes < bytes) return memory.Reserve(bytes);

  std::ranges::sort(idle, {}, &Candidate::last_use);
  for (const Candidate& candidate : idle) {
    if (room = memory.Reserve(bytes); room.ok()) return room;
    if (!candidate.storage->IsIdleOn(device)) continue;
    // A value too large for what the host has left may be followed by a smaller one.
    const absl::Status spilled = Spill(*candidate.storage, candidate.bytes);
    if (!absl::IsResourceExhausted(spilled)) RETURN_IF_ERROR(spilled);
  }
  return memory.Reserve(bytes);
}

absl::Status Residency::Spill(Storage& storage, int64_t bytes) {
  ASSIGN_OR_RETURN(Reservation room, ReserveToStore(host_, bytes));
  const Buffer copy = AllocateHostMemory(bytes);
  if (copy.data() == nullptr) return Shortage("the host is out of memory");
  const Location from = storage.Locate();
  for (int64_t at = 0; at < bytes; at += kPieceBytes) {
    ASSIGN_OR_RETURN(const absl::Cord piece, Read(from, at, std::min(kPieceBytes, bytes - at)));
    Stream::CopyCord(piece, copy.data() + at);
  }
  storage.MoveTo({.host = ShareAsCord(copy)}, std::move(room));
  spilled_bytes_ += bytes;
  return absl::OkStatus();
}

absl::StatusOr<Buffer> Residency::Bring(const Value& value, Device& device) {
  const absl::MutexLock lock(&moving_);
  const Location from = value.Locate();
  if (from.device == &device) return from.buffer;
  const int64_t bytes = value.type().bytes();
  ASSIGN_OR_RETURN(Reservation room, MakeRoomLocked(device, StoredBytes(bytes)));
  ASSIGN_OR_RETURN(Buffer buffer, transfers_.Allocate(device, bytes, std::move(room)));
  for (int64_t at = 0; at < bytes; at += kPieceBytes) {
    ASSIGN_OR_RETURN(const absl::Cord piece, Read(from, at, std::min(kPieceBytes, bytes - at)));
    RETURN_IF_ERROR(transfers_.Write(device, piece, buffer.data() + at));
  }
  value.storage()->MoveTo({&device, buffer}, {});
  return buffer;
}

absl::StatusOr<absl::Cord> Residency::Read(const Location& location, int64_t offset,
                                           int64_t bytes) {
  if (location.device == nullptr) return location.host.Subcord(offset, bytes);
  return transfers_.Read(*location.device, location.buffer.Slice(offset, bytes));
}

}  // namespace headrace
