#include "kernels/backend/compile_cache.h"

#include "absl/strings/str_cat.h"
#include "kernels/core/status.h"

namespace headrace {

void CompileCache::Get(const std::string& key, absl::AnyInvocable<Result()> compile,
                       absl::AnyInvocable<void(Result)> done) {
  absl::ReleasableMutexLock lock(&mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) {
    ++counters_.compile_cache_hits;
    Entry& entry = found->second;
    if (entry.compiled == nullptr) return entry.waiting.push_back(std::move(done));
    by_use_.splice(by_use_.end(), by_use_, entry.use);
    Result compiled = entry.compiled;
    lock.Release();
    return done(std::move(compiled));
  }
  if (std::ssize(entries_) - std::ssize(by_use_) >= limits_.pending) {
    lock.Release();
    return done(
        Shortage(absl::StrCat(limits_.pending, " new expressions are waiting to be compiled")));
  }
  ++counters_.compile_cache_misses;
  entries_[key].waiting.push_back(std::move(done));
  threads_.Schedule(
      [this, key, compile = std::move(compile)]() mutable { Publish(key, compile()); });
}

void CompileCache::Publish(const std::string& key, const Result& result) {
  std::vector<absl::AnyInvocable<void(Result)>> waiting;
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
  for (auto& done : waiting) done(result);
}

}  // namespace headrace
