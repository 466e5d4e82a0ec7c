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

LoadShedder::Pass& LoadShedder::Pass::operator=(Pass other) noexcept {
  std::swap(shedder_, other.shedder_);
  std::swap(caller_, other.caller_);
  std::swap(memory_share_, other.memory_share_);
  std::swap(served_promptly_, other.served_promptly_);
  return *this;
}

LoadShedder::Pass::~Pass() {
  if (shedder_ != nullptr) shedder_->Leave(*this);
}

absl::StatusOr<LoadShedder::Pass> LoadShedder::Enter(uint64_t caller, Shares memory,
                                                     absl::Time now) {
  Shard& shard = ShardOf(caller);
  const absl::MutexLock lock(&shard.mutex);
  Load& load = shard.loads.try_emplace(caller, Load{.served_promptly = now}).first->second;
  const bool backed_up = now - load.served_promptly > kLongestWait;
  if (load.calls >= (backed_up ? kAssuredCalls : kMostCalls)) {
    return Overloaded(absl::StrCat("this caller has ", load.calls, " calls waiting"));
  }
  const double in_flight = memory_share_;
  if (load.calls > 0 && load.memory_share + memory.needed > kAssuredMemoryShare &&
      in_flight + memory.needed > kOpenMemoryShare * std::min(in_flight + memory.free, 1.0)) {
    return Overloaded("calls in flight hold most of the memory that is left");
  }
  ++load.calls;
  ++calls_;
  load.memory_share += memory.needed;
  memory_share_ += memory.needed;
  Pass pass;
  pass.shedder_ = shared_from_this();
  pass.caller_ = caller;
  pass.memory_share_ = memory.needed;
  return pass;
}

void LoadShedder::Leave(const Pass& pass) {
  --calls_;
  memory_share_ -= pass.memory_share_;
  Shard& shard = ShardOf(pass.caller_);
  const absl::MutexLock lock(&shard.mutex);
  Load& load = shard.loads.at(pass.caller_);
  load.memory_share -= pass.memory_share_;
  load.served_promptly = std::max(load.served_promptly, pass.served_promptly_);
  if (--load.calls == 0) shard.loads.erase(pass.caller_);
}

}  // namespace headrace
