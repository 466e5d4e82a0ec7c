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

double LargerNeed(const LoadShedder::Shares& memory) {
  return std::max(memory[0].needed, memory[1].needed);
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
  std::swap(memory_, other.memory_);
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
  if (load.calls > 0 && load.memory_share + LargerNeed(memory) > kAssuredMemoryShare &&
      IsCrowded(memory)) {
    return Overloaded("calls in flight hold most of the memory that is left");
  }
  ++load.calls;
  load.memory_share += LargerNeed(memory);
  Count(memory, 1);
  Pass pass;
  pass.shedder_ = shared_from_this();
  pass.caller_ = caller;
  pass.memory_ = memory;
  return pass;
}

bool LoadShedder::IsCrowded(const Shares& memory) const {
  for (size_t i = 0; i < memory.size(); ++i) {
    const double held = in_flight_[i];
    const double not_stored = std::min(held + memory[i].free, 1.0);
    if (memory[i].needed > 0 && held + memory[i].needed > kOpenMemoryShare * not_stored) {
      return true;
    }
  }
  return false;
}

void LoadShedder::Count(const Shares& memory, int sign) {
  calls_ += sign;
  for (size_t i = 0; i < memory.size(); ++i) in_flight_[i] += sign * memory[i].needed;
}

void LoadShedder::Leave(const Pass& pass) {
  Count(pass.memory_, -1);
  Shard& shard = ShardOf(pass.caller_);
  const absl::MutexLock lock(&shard.mutex);
  Load& load = shard.loads.at(pass.caller_);
  load.memory_share -= LargerNeed(pass.memory_);
  load.served_promptly = std::max(load.served_promptly, pass.served_promptly_);
  if (--load.calls == 0) shard.loads.erase(pass.caller_);
}

}  // namespace headrace
