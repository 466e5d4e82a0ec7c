#include "server/rpc/intake.h"

#include "kernels/core/status.h"

namespace headrace {

absl::Status Intake::Begin(uint64_t connection, absl::AnyInvocable<void()> start) {
  Shard& shard = shards_[connection % shards_.size()];
  absl::ReleasableMutexLock lock(&shard.mutex);
  auto& [calls, waiting] = shard.lines[connection];
  if (calls == kMostCalls) return Shortage("this connection's earlier calls have stalled");
  if (++calls > turns_) {
    waiting.push_back(std::move(start));
  } else {
    lock.Release();
    start();
  }
  return absl::OkStatus();
}

void Intake::End(uint64_t connection) {
  Shard& shard = shards_[connection % shards_.size()];
  absl::ReleasableMutexLock lock(&shard.mutex);
  auto& [calls, waiting] = shard.lines.at(connection);
  if (--calls == 0) {
    shard.lines.erase(connection);
  } else if (!waiting.empty()) {
    absl::AnyInvocable<void()> start = std::move(waiting.front());
    waiting.pop_front();
    lock.Release();
    start();
  }
}

}  // namespace headrace
