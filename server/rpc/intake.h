// Taking in each connection's requests a few at a time.
#pragma once

#include <cstdint>
#include <list>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/any_invocable.h"

namespace headrace {

// gRPC buffers the whole of a message that is being read, before anyone can see its size, and of
// any other only what flow control lets through. So of a connection's requests only a few are read
// at once, and the rest wait in order. Not thread-safe.
class Intake {
 public:
  static constexpr int kReadsAtOnce = 4;

  // Calls `read`, now or when its turn comes in the line `id`. Each must be followed by one call of
  // End.
  void Begin(uint64_t id, absl::AnyInvocable<void()> read) {
    Line& line = lines_[id];
    if (++line.requests > kReadsAtOnce) return line.waiting.push_back(std::move(read));
    read();
  }

  void End(uint64_t id) {
    Line& line = lines_.at(id);
    if (--line.requests == 0) {
      lines_.erase(id);
    } else if (!line.waiting.empty()) {
      absl::AnyInvocable<void()> read = std::move(line.waiting.front());
      line.waiting.pop_front();
      read();
    }
  }

 private:
  struct Line {
    int requests = 0;  // Being read, or waiting.
    std::list<absl::AnyInvocable<void()>> waiting;
  };

  absl::flat_hash_map<uint64_t, Line> lines_;
};

}  // namespace headrace
