// Keeps stored data alive for as long as it has a handle, and no longer.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "client/cpp/internal/transport.h"
#include "headrace/v1/service.pb.h"

namespace headrace::client {

// A transport and the ids that it holds. From the first id on, a thread renews those that are held
// and frees those that are dropped. Thread-safe.
class Session {
 public:
  static constexpr int64_t kPromptBytes = 16 << 20;

  Session(const std::string& address, const ConnectOptions& options)
      : transport_(address, options) {}

  // Frees what was dropped.
  ~Session();

  Transport& transport() { return transport_; }
  absl::StatusOr<v1::ServerInfo> Info(const Limits& limits) const;

  void Hold(const std::string& id);

  // Has the id freed soon: at once if that makes kPromptBytes, and else in a moment, with whatever
  // else is dropped by then.
  void Drop(const std::string& id, int64_t size_bytes);

  // Returns once all that was dropped has been freed.
  void Settle();

  // Settles if enough was dropped to matter to a store.
  void MakeRoom();

  // Runs `call`, and again if it was refused for want of room that dropped handles still took.
  absl::Status WithRoom(absl::FunctionRef<absl::Status()> call);

 private:
  void Keep();

  // Waits until `time`, freeing what is dropped meanwhile. False if the session ends first.
  bool FreeUntil(absl::Time time);
  void Send(absl::string_view method, const std::vector<std::string>& ids) const;

  Transport transport_;
  absl::Mutex freeing_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::atomic<int64_t> frees_ = 0;
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> held_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> dropped_ ABSL_GUARDED_BY(mutex_);
  int64_t dropped_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Until they have been freed.
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread keeper_;
};

// One stored id, dropped when the last handle that shares this object goes.
class Lease {
 public:
  Lease(std::shared_ptr<Session> session, std::string id, int64_t size_bytes)
      : session_(std::move(session)), id_(std::move(id)), size_bytes_(size_bytes) {
    session_->Hold(id_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { session_->Drop(id_, size_bytes_); }

  void Free() const {
    session_->Drop(id_, size_bytes_);
    session_->Settle();
  }

  const std::string& id() const { return id_; }

 private:
  const std::shared_ptr<Session> session_;
  const std::string id_;
  const int64_t size_bytes_;
};

}  // namespace headrace::client
