#include "kernels/cuda/compile_timer.h"

#include <algorithm>
#include <future>
#include <thread>

#include "kernels/core/status.h"

namespace headrace::cuda {
namespace {

absl::Status TooSlow() {
  return OverLimit(
      "compiling the expression passed the time limit, so split it into several calls");
}

}  // namespace

// Lives as long as its thread.
struct CompileTimer::Compilation {
  std::string source;
  std::atomic<bool> cancelled = false;
  std::promise<absl::StatusOr<std::string>> result;
};

absl::Status CompileTimer::Admit(const std::string& source) {
  const absl::MutexLock lock(&mutex_);
  std::erase_if(stragglers_, [](const auto& straggler) { return straggler.expired(); });
  const bool is_retry = std::ranges::any_of(stragglers_, [&](const auto& straggler) {
    const auto held = straggler.lock();
    return held != nullptr && held->source == source;
  });
  if (is_retry) return TooSlow();
  if (stragglers_.size() < limits_.stragglers) return absl::OkStatus();
  return Shortage(
      absl::StrCat(stragglers_.size(), " compilations past the time limit have yet to stop"));
}

absl::StatusOr<std::string> CompileTimer::Run(const std::string& source, absl::Duration time_limit,
                                              Compile compile) {
  RETURN_IF_ERROR(Admit(source));
  const auto compilation = std::make_shared<Compilation>();
  compilation->source = source;
  auto result = compilation->result.get_future();
  std::thread thread([compilation, compile = std::move(compile)]() mutable {
    compilation->result.set_value(compile(compilation->cancelled));
  });
  const auto ends_within = [&](absl::Duration time) {
    return result.wait_for(absl::ToChronoNanoseconds(time)) == std::future_status::ready;
  };
  compilation->cancelled = !ends_within(time_limit);
  if (ends_within(limits_.time_to_stop)) {
    thread.join();
  } else {
    thread.detach();
    const absl::MutexLock lock(&mutex_);
    stragglers_.push_back(compilation);
  }
  if (compilation->cancelled) return TooSlow();
  return result.get();
}

}  // namespace headrace::cuda
