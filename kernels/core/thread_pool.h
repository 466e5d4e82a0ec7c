// Threads for slow jobs that must not hold up a serving thread.
#pragma once

#include <deque>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/synchronization/mutex.h"

namespace headrace {

// Runs jobs in order of arrival. The destructor finishes them all. Whoever schedules jobs bounds
// their number.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  void Schedule(absl::AnyInvocable<void()> job);

 private:
  void Work();

  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::deque<absl::AnyInvocable<void()>> jobs_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace
