#include "server/rpc/intake.h"

namespace headrace {

void Intake::Begin(uint64_t line, absl::AnyInvocable<void()> read) {
  Shard& shard = shards_[line % shards_.size()];
  absl::ReleasableMutexLock lock(&shard.mutex);
  auto& [requests, waiting] = shard.lines[line];
  if (++requests > kReadsAtOnce) return waiting.push_back(std::move(read));
  lock.Release();
  read();
}

void Intake::End(uint64_t line) {
  Shard& shard = shards_[line % shards_.size()];
  absl::ReleasableMutexLock lock(&shard.mutex);
  auto& [requests, waiting] = shard.lines.at(line);
  if (--requests == 0) {
    shard.lines.erase(line);
  } else if (!waiting.empty()) {
    absl::AnyInvocable<void()> read = std::move(waiting.front());
    waiting.pop_front();
    lock.Release();
    read();
  }
}

}  // namespace headrace
