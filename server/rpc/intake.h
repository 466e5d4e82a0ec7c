// Taking in each connection's requests a few at a time.
#pragma once

#include <array>
#include <cstdint>
#include <list>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace headrace {

// gRPC buffers the whole of a message that is being read, before anyone can see its size, and of
// any other only what flow control lets through. So of a connection's requests only a few are read
// at once, and the rest wait in line. Thread-safe.
class Intake {
 public:
  static constexpr int kReadsAtOnce = 4;

  // Calls `read`, now or when its turn comes in `line`. One call of End must follow it.
  void Begin(uint64_t line, absl::AnyInvocable<void()> read);
  void End(uint64_t line);

 private:
  struct Line {
    int requests = 0;  // Being read, or waiting.
    std::list<absl::AnyInvocable<void()>> waiting;
  };

  struct alignas(64) Shard {
    absl::Mutex mutex;
    absl::flat_hash_map<uint64_t, Line> lines ABSL_GUARDED_BY(mutex);
  };

  std::array<Shard, 127> shards_;
};

}  // namespace headrace
