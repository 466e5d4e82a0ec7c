// From what the user gave to the replicas' numeric addresses.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace headrace::client {

// HOST:PORT as numbers: IPv4 if there are any, so that a machine with both kinds counts once.
std::vector<std::string> Resolve(const std::string& entry);

// gRPC's name for one address, or for several numeric ones.
std::string GrpcTarget(const std::vector<std::string>& addresses);

// Looks names up again now and then, on a thread of its own. gRPC could look them up too, but would
// neither say what it found, which is needed to return to one replica, nor look again while all is
// well. Thread-safe.
class Addresses {
 public:
  using List = std::shared_ptr<const std::vector<std::string>>;  // Sorted, and never empty.
  using Resolver = std::function<std::vector<std::string>(const std::string& entry)>;

  explicit Addresses(absl::string_view text, Resolver resolve = Resolve,
                     absl::Duration period = absl::Seconds(10));

  absl::Status status() const;
  const std::vector<std::string>& given() const { return given_; }

  List Current() const { return Get(/*fresh=*/false); }

  // Looks now, and waits a moment for the answer.
  List Fresh() const { return Get(/*fresh=*/true); }

 private:
  List Get(bool fresh) const;
  void LookUp() const;

  const std::vector<std::string> given_;
  const Resolver resolve_;
  const absl::Duration period_;
  const bool looks_up_;

  mutable absl::Mutex mutex_;
  mutable List found_ ABSL_GUARDED_BY(mutex_);
  mutable absl::Time due_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  mutable bool looking_ ABSL_GUARDED_BY(mutex_) = false;
  mutable bool waited_ ABSL_GUARDED_BY(mutex_) = false;  // For the first answer.
  mutable std::jthread lookup_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::client
