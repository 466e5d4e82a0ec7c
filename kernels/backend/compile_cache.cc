#include "kernels/backend/compile_cache.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "kernels/core/status.h"

namespace headrace {

void CompileCache::Get(const std::string& key, Requester requester,
                       absl::AnyInvocable<Result()> compile,
                       absl::AnyInvocable<void(Result)> done) {
  absl::ReleasableMutexLock lock(&mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    ++counters_.compile_cache_hits;
    Entry& entry = found->second;
    if (entry.compiled == nullptr) return entry.waiting.push_back({requester, std::move(done)});
    by_use_.splice(by_use_.end(), by_use_, entry.use);
    Result compiled = entry.compiled;
    lock.Release();
    return done(std::move(compiled));
  }
  if (std::ssize(queue_) >= limits_.queued &&
      std::ranges::count(queue_, requester.caller, &Queued::caller) > 0) {
    lock.Release();
    return done(
        Shortage(absl::StrCat(limits_.queued, " new expressions are waiting to be compiled")));
  }
  ++counters_.compile_cache_misses;
  entries_[key].waiting.push_back({requester, std::move(done)});
  queue_.push_back({key, requester.caller, std::move(compile)});
  threads_.Schedule([this] { ServeNext(); });
}

void CompileCache::ServeNext() {
  absl::ReleasableMutexLock lock(&mutex_);
  Queued request = std::move(queue_.front());
  queue_.pop_front();
  std::ranges::stable_partition(
      queue_, [&](const Queued& other) { return other.caller != request.caller; });
  if (std::ranges::all_of(entries_.at(request.key).waiting, &Waiter::abandoned)) {
    auto dropped = entries_.extract(request.key);
    lock.Release();
    for (Waiter& waiter : dropped.mapped().waiting) waiter.done(absl::CancelledError("abandoned"));
    return;
  }
  lock.Release();
  Publish(request.key, request.compile());
}

void CompileCache::Publish(const std::string& key, const Result& result) {
  std::vector<Waiter> waiting;
  std::shared_ptr<const void> evicted;  // Unloaded outside the lock.
  {
    const absl::MutexLock lock(&mutex_);
    const auto entry = entries_.find(key);
    waiting.swap(entry->second.waiting);
    if (result.ok()) {
      entry->second.compiled = *result;
      entry->second.use = by_use_.insert(by_use_.end(), &entry->first);
    } else {
      entries_.erase(entry);
    }
    if (by_use_.size() > limits_.entries) {
      evicted = std::move(entries_.extract(*by_use_.front()).mapped().compiled);
      by_use_.pop_front();
    }
    counters_.compile_cache_entries = std::ssize(by_use_);
  }
  for (Waiter& waiter : waiting) waiter.done(result);
}

}  // namespace headrace
