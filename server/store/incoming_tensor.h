// Tensors whose bytes are still arriving.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/store/residency.h"
#include "server/store/store.h"

namespace headrace {

// Memory for a tensor: on the emptiest device if that has room, and otherwise on the host.
class IncomingTensor {
 public:
  static absl::StatusOr<std::shared_ptr<IncomingTensor>> Allocate(Residency& residency,
                                                                  const TensorType& type);

  IncomingTensor(Residency& residency, TensorType type)
      : residency_(residency), type_(std::move(type)) {}

  const TensorType& type() const { return type_; }

  // Blocks. Threads may write at once, each within the part that it has claimed.
  absl::Status Write(int64_t offset, const absl::Cord& bytes);

 private:
  friend class IncomingTensors;

  Stored ToStored();

  Residency& residency_;
  const TensorType type_;
  Device* device_ = nullptr;
  Buffer buffer_;
  Reservation host_room_;
  Reservation id_room_;

  // Guarded by IncomingTensors.
  std::string name_;
  std::vector<std::pair<int64_t, int64_t>> claimed_;
  int64_t complete_bytes_ = 0;
  absl::Time last_active_;
};

// Joins the streams that carry parts of one tensor. No byte is claimed twice, so none changes once
// the tensor is a value, and it becomes one only when every byte has been written. Thread-safe.
class IncomingTensors {
 public:
  static constexpr size_t kMostParts = 1024;  // Of one tensor.

  explicit IncomingTensors(Residency& residency) : residency_(residency) {}

  // The tensor called `name`, with [begin, end) claimed. A claim that does not fit what is there
  // is a new attempt, and starts afresh.
  absl::StatusOr<std::shared_ptr<IncomingTensor>> Claim(const std::string& name,
                                                        const TensorType& type, int64_t begin,
                                                        int64_t end);

  // Notes that a claim of `bytes` is written. Returns what to store if it was the last.
  std::optional<Stored> Complete(const std::shared_ptr<IncomingTensor>& tensor, int64_t bytes);

  // Lets no further part join. The memory goes with the last stream that holds it.
  void Abandon(const std::shared_ptr<IncomingTensor>& tensor);

  bool empty() const;

  // Abandons the tensors that no stream has held since `time`.
  void ExpireIdleSince(absl::Time time);

 private:
  void Forget(const IncomingTensor& tensor) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Residency& residency_;
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<IncomingTensor>> by_name_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
