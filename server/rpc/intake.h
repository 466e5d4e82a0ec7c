// Taking in each connection's requests a few at a time.
#pragma once

#include <array>
#include <cstdint>
#include <list>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace headrace {

// gRPC buffers the whole of a message that is being read, before anyone can see its size, and of
// any other only what flow control lets through. So of a connection's calls only a few have their
// turn at once, and the rest wait in line. Thread-safe.
class Intake {
 public:
  // More than a connection may have open: a call that is cancelled still waits for its turn.
  static constexpr int kMostCalls = 2048;

  explicit Intake(int turns) : turns_(turns) {}

  // Calls `start` when its turn comes, which may be now and lasts until End; or refuses.
  absl::Status Begin(uint64_t connection, absl::AnyInvocable<void()> start);
  void End(uint64_t connection);

 private:
  struct Line {
    int calls = 0;  // In their turn, or waiting.
    std::list<absl::AnyInvocable<void()>> waiting;
  };

  struct alignas(64) Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<uint64_t, Line> lines ABSL_GUARDED_BY(mutex);
  };

  const int turns_;
  std::array<Shard, 127> shards_;
};

}  // namespace headrace
