#include "client/cpp/internal/session.h"

#include <algorithm>

#include "kernels/core/status.h"
#include "wire/codec.h"

namespace headrace::client {
namespace {

constexpr ptrdiff_t kIdsPerCall = 10'000;
constexpr absl::Duration kLinger = absl::Milliseconds(20);

Limits Briefly() { return {absl::Now() + absl::Seconds(5)}; }

}  // namespace

Session::~Session() {
  {
    const absl::MutexLock lock(&mutex_);
    ending_ = true;
  }
  if (keeper_.joinable()) keeper_.join();
  Settle();
}

absl::StatusOr<v1::ServerInfo> Session::Info(const Limits& limits) const {
  ASSIGN_OR_RETURN(const absl::Cord reply,
                   transport_.Call("GetServerInfo", {}, limits, Route::kAny));
  v1::ServerInfo info;
  wire::Payloads none;
  RETURN_IF_ERROR(wire::Decode(reply, info, none));
  return info;
}

void Session::Hold(const std::string& id) {
  const absl::MutexLock lock(&mutex_);
  held_.insert(id);
  if (!keeper_.joinable()) keeper_ = std::jthread([this] { Keep(); });
}

void Session::Drop(const std::string& id, int64_t size_bytes) {
  const absl::MutexLock lock(&mutex_);
  if (held_.erase(id) == 0) return;
  dropped_.push_back(id);
  dropped_bytes_ += size_bytes;
}

void Session::Settle() {
  const absl::MutexLock freeing(&freeing_);
  absl::ReleasableMutexLock taking(&mutex_);
  const std::vector<std::string> ids = std::exchange(dropped_, {});
  const int64_t size_bytes = dropped_bytes_;
  taking.Release();
  if (ids.empty()) return;
  Send("Free", ids);
  ++frees_;
  const absl::MutexLock lock(&mutex_);
  dropped_bytes_ -= size_bytes;
}

void Session::MakeRoom() {
  absl::ReleasableMutexLock lock(&mutex_);
  if (dropped_bytes_ < kPromptBytes) return;
  lock.Release();
  Settle();
}

absl::Status Session::WithRoom(absl::FunctionRef<absl::Status()> call) {
  const int64_t frees = frees_;
  absl::Status status = call();
  if (!absl::IsResourceExhausted(status)) return status;
  Settle();
  return frees_ == frees ? status : call();
}

void Session::Keep() {
  absl::StatusOr<v1::ServerInfo> info;
  while (info = Info(Briefly()), !info.ok()) {
    if (!FreeUntil(absl::Now() + absl::Seconds(1))) return;
  }
  while (FreeUntil(absl::Now() + absl::Seconds(info->lease_seconds()) / 4)) {
    std::vector<std::string> ids;
    {
      const absl::MutexLock lock(&mutex_);
      ids.assign(held_.begin(), held_.end());
    }
    Send("Renew", ids);
  }
}

bool Session::FreeUntil(absl::Time time) {
  const auto has_work = [this] {
    mutex_.AssertHeld();
    return ending_ || !dropped_.empty();
  };
  const auto is_urgent = [this] {
    mutex_.AssertHeld();
    return ending_ || dropped_bytes_ >= kPromptBytes;
  };
  while (absl::Now() < time) {
    {
      const absl::MutexLock lock(&mutex_);
      mutex_.AwaitWithDeadline(absl::Condition(&has_work), time);
      mutex_.AwaitWithTimeout(absl::Condition(&is_urgent), kLinger);
      if (ending_) return false;
    }
    Settle();
  }
  return true;
}

void Session::Send(absl::string_view method, const std::vector<std::string>& ids) const {
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = first + std::min(kIdsPerCall, ids.end() - first);
    v1::Ids request;
    request.mutable_ids()->Add(std::exchange(first, last), last);
    // A lost renewal is followed by the next, and what is not freed expires.
    transport_.Call(method, wire::Encode(request), Briefly()).IgnoreError();
  }
}

}  // namespace headrace::client
