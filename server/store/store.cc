#include "server/store/store.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "kernels/core/status.h"

namespace headrace {
namespace {

constexpr size_t kPrefixBytes = 4;

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) std::abort();  // Never hand out a guessable id.
  return bytes;
}

}  // namespace

Store::Store(absl::Duration lease, std::function<absl::Time()> now)
    : lease_(lease),
      now_(std::move(now)),
      prefix_(absl::BytesToHexString(RandomBytes(kPrefixBytes)) + "-") {}

absl::StatusOr<std::string> Store::KeyOrRandom(absl::string_view key) {
  if (key.empty()) return RandomBytes(kKeyBytes);
  if (key.size() == kKeyBytes) return std::string(key);
  return Invalid("key has ", key.size(), " bytes; expected none, or ", kKeyBytes, " random ones");
}

std::string Store::IdFor(absl::string_view key, absl::string_view name) const {
  return absl::StrCat(prefix_, absl::BytesToHexString(key), "-", name);
}

absl::AnyInvocable<void()> Store::Put(absl::string_view owner, absl::string_view id,
                                      Stored stored) {
  std::pair<std::string, std::string> name(owner, id);
  Entry entry = {std::make_shared<const Stored>(std::move(stored)), now_() + lease_};
  std::weak_ptr<const Stored> put = entry.stored;
  {
    const absl::MutexLock lock(&mutex_);
    std::swap(entries_[name], entry);
    last_change_ = now_();
  }
  return [this, name = std::move(name), put = std::move(put)] {
    const std::shared_ptr<const Stored> own = put.lock();  // Released after the lock.
    const absl::MutexLock lock(&mutex_);
    const auto found = entries_.find(name);
    if (found != entries_.end() && found->second.stored == own) entries_.erase(found);
  };
}

absl::StatusOr<std::shared_ptr<const Stored>> Store::Find(absl::string_view owner,
                                                          absl::string_view id) {
  {
    const absl::MutexLock lock(&mutex_);
    const auto found = entries_.find({std::string(owner), std::string(id)});
    if (found != entries_.end()) {
      found->second.expiry = now_() + lease_;
      return found->second.stored;
    }
  }
  const bool well_formed =
      id.size() > 2 * (kPrefixBytes + kKeyBytes) && id[2 * kPrefixBytes] == '-';
  if (well_formed && !absl::StartsWith(id, prefix_)) {
    return absl::NotFoundError(
        "the id is from before the server's restart, or from another server; store the data again");
  }
  return absl::NotFoundError(
      "the id names nothing: it was freed, or has expired, or never was one");
}

absl::StatusOr<Value> Store::FindTensor(absl::string_view owner, absl::string_view id) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Stored> stored, Find(owner, id));
  if (stored->description.has_value()) return Invalid("the id names an operator, not a tensor");
  return stored->values[0];
}

bool Store::Free(absl::string_view owner, absl::string_view id) {
  decltype(entries_)::node_type freed;  // Released after the lock.
  const absl::MutexLock lock(&mutex_);
  freed = entries_.extract({std::string(owner), std::string(id)});
  if (!freed.empty()) last_change_ = now_();
  return !freed.empty();
}

void Store::Expire() {
  std::vector<std::shared_ptr<const Stored>> expired;  // Released after the lock.
  const absl::Time now = now_();
  const absl::MutexLock lock(&mutex_);
  absl::erase_if(entries_, [&](const auto& entry) {
    if (entry.second.expiry > now) return false;
    expired.push_back(entry.second.stored);
    return true;
  });
}

absl::Time Store::last_change() const {
  const absl::MutexLock lock(&mutex_);
  return last_change_;
}

Store::Usage Store::usage() const {
  const absl::MutexLock lock(&mutex_);
  Usage usage = {.ids = std::ssize(entries_)};
  for (const auto& [id, entry] : entries_) {
    for (const Value& value : entry.stored->values) usage.bytes += value.type().bytes();
  }
  return usage;
}

}  // namespace headrace
