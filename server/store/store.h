// Ids and leases.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/time/clock.h"
#include "server/store/value.h"

namespace headrace {

// What an id names. A tensor is one value and nothing else.
struct Stored {
  std::vector<Value> values;
  std::any description;
  Reservation room;  // On the host, for the id and the description.
};

// Gives things unguessable ids, which only their owners can use and which nothing lists. What is
// neither used nor renewed for the length of a lease is dropped. Thread-safe.
class Store {
 public:
  static constexpr size_t kKeyBytes = 16;

  explicit Store(absl::Duration lease, std::function<absl::Time()> now = absl::Now);

  absl::Duration lease() const { return lease_; }

  // `key` itself, if the caller chose one, or else a random one.
  static absl::StatusOr<std::string> KeyOrRandom(absl::string_view key);

  // The id of the thing called `name` under `key`: always the same, until a restart.
  std::string IdFor(absl::string_view key, absl::string_view name) const;

  // Replaces whatever has that id. The function that it returns frees the id again, unless it has
  // been replaced in turn.
  absl::AnyInvocable<void()> Put(absl::string_view owner, absl::string_view id, Stored stored);

  // Renews the lease. NOT_FOUND for another owner's id, as for an unknown one.
  absl::StatusOr<std::shared_ptr<const Stored>> Find(absl::string_view owner, absl::string_view id);

  // The same, for an id that must name a tensor.
  absl::StatusOr<Value> FindTensor(absl::string_view owner, absl::string_view id);

  // Whether there was such an id. Whoever has found it keeps what it named.
  bool Free(absl::string_view owner, absl::string_view id);

  // Drops what has outlived its lease.
  void Expire();

  // When an id was last made or freed.
  absl::Time last_change() const;

  struct Usage {
    int64_t ids = 0;
    int64_t bytes = 0;
  };
  Usage usage() const;

 private:
  struct Entry {
    std::shared_ptr<const Stored> stored;
    absl::Time expiry;
  };

  const absl::Duration lease_;
  const std::function<absl::Time()> now_;
  const std::string prefix_;  // Tells this process's ids from any other's.

  mutable absl::Mutex mutex_;
  absl::Time last_change_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::flat_hash_map<std::pair<std::string, std::string>, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
