#include "server/scheduling/load_shedder.h"

#include "absl/random/random.h"
#include "absl/strings/cord.h"
#include "kernels/core/status.h"

namespace headrace {
namespace {

constexpr absl::string_view kRetryPayload = "headrace/retry";
constexpr absl::string_view kOverloadPayload = "headrace/overload";

absl::Status Overloaded(absl::string_view why) {
  absl::Status status = Shortage(absl::StrCat("the server is overloaded: ", why));
  status.SetPayload(kOverloadPayload, absl::Cord());
  return WithRetryHint(status);
}

}  // namespace

absl::Status WithRetryHint(absl::Status status) {
  status.SetPayload(kRetryPayload, absl::Cord());
  return status;
}

std::optional<absl::Duration> RetryHint(const absl::Status& status) {
  if (!status.GetPayload(kRetryPayload).has_value()) return std::nullopt;
  // Spread out, so that those refused together do not come back together.
  thread_local absl::InsecureBitGen random;
  return LoadShedder::kLongestWait * absl::Uniform(random, 0.5, 1.5);
}

bool IsOverload(const absl::Status& status) {
  return status.GetPayload(kOverloadPayload).has_value();
}

absl::Status LoadShedder::Enter(uint64_t caller, double memory_share, absl::Time now) {
  Shard& shard = ShardOf(caller);
  const absl::MutexLock lock(&shard.mutex);
  Load& load = shard.loads.try_emplace(caller, Load{.last_prompt = now}).first->second;
  const bool backed_up = now - load.last_prompt > kLongestWait;
  if (load.calls >= (backed_up ? kAssuredCalls : kMostCalls)) {
    return Overloaded(absl::StrCat("this caller has ", load.calls, " calls waiting"));
  }
  // A call too large for any retry is left for the budget to refuse, which says so.
  if (load.calls > 0 && memory_share <= 1 && memory_share_ + memory_share > kOpenMemoryShare) {
    return Overloaded("calls in flight hold most of its memory");
  }
  ++load.calls;
  ++calls_;
  memory_share_ += memory_share;
  return absl::OkStatus();
}

void LoadShedder::Leave(uint64_t caller, double memory_share, absl::Duration waited,
                        absl::Time now) {
  --calls_;
  memory_share_ -= memory_share;
  Shard& shard = ShardOf(caller);
  const absl::MutexLock lock(&shard.mutex);
  const auto load = shard.loads.find(caller);
  if (waited <= kLongestWait) load->second.last_prompt = now;
  if (--load->second.calls == 0) shard.loads.erase(load);
}

}  // namespace headrace
