// The order in which waiting work runs.
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace headrace {

// Holds work that is ready to run, and hands it out in batches that share a key.
//
// Callers take turns, so one caller's flood cannot starve another. The queue owns no thread and
// reads no clock. Not thread-safe.
template <typename Work>
class ReadyQueue {
 public:
  struct Ticket {
    uint64_t caller = 0;
    absl::string_view key;  // Empty for work that shares with none.
    double cost = 0;
  };

  // Never refuses: admission has already reserved room for `work`.
  void Push(const Ticket& ticket, Work work) {
    const auto [caller, is_new] = by_caller_.try_emplace(ticket.caller);
    if (is_new) caller->second.turn = turns_.insert(turns_.end(), ticket.caller);
    std::list<Entry>& own = caller->second.entries;
    const auto entry = own.insert(own.end(), {std::move(work), ticket.caller, ticket.cost});
    if (!ticket.key.empty()) {
      entry->peers = &*by_key_.try_emplace(ticket.key).first;
      entry->among_peers = entry->peers->second.insert(entry->peers->second.end(), entry);
    }
    ++size_;
  }

  // Removes the next caller's oldest work, and after it the oldest of anyone's with its key, up to
  // `most` in all and `most_cost` together. The queue must not be empty.
  std::vector<Work> Pop(size_t most, double most_cost) {
    turns_.splice(turns_.end(), turns_, turns_.begin());
    EntryRef entry = by_caller_.at(turns_.back()).entries.begin();
    std::vector<Work> batch;
    while (true) {
      most_cost -= entry->cost;
      batch.push_back(std::move(entry->work));
      const Peers* peers = Remove(entry);
      if (peers == nullptr || batch.size() == most) return batch;
      entry = peers->front();
      if (entry->cost > most_cost) return batch;
    }
  }

  // Removes and returns all the work for which `unwanted` holds.
  std::vector<Work> Extract(absl::FunctionRef<bool(const Work&)> unwanted) {
    std::vector<EntryRef> found;
    for (auto& [id, caller] : by_caller_) {
      for (auto entry = caller.entries.begin(); entry != caller.entries.end(); ++entry) {
        if (unwanted(entry->work)) found.push_back(entry);
      }
    }
    std::vector<Work> extracted;
    for (const EntryRef entry : found) {
      extracted.push_back(std::move(entry->work));
      Remove(entry);
    }
    return extracted;
  }

  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  struct Entry;
  using EntryRef = typename std::list<Entry>::iterator;
  using Peers = std::list<EntryRef>;

  struct Entry {
    Work work;
    uint64_t caller;
    double cost;
    std::pair<const std::string, Peers>* peers = nullptr;
    typename Peers::iterator among_peers;
  };

  struct Caller {
    std::list<Entry> entries;
    std::list<uint64_t>::iterator turn;
  };

  // Returns what else waits with the entry's key, or null if nothing does.
  const Peers* Remove(EntryRef entry) {
    const Peers* remaining = nullptr;
    if (entry->peers != nullptr) {
      auto& [key, peers] = *entry->peers;
      peers.erase(entry->among_peers);
      if (peers.empty()) {
        by_key_.erase(by_key_.find(key));
      } else {
        remaining = &peers;
      }
    }
    const auto caller = by_caller_.find(entry->caller);
    caller->second.entries.erase(entry);
    if (caller->second.entries.empty()) {
      turns_.erase(caller->second.turn);
      by_caller_.erase(caller);
    }
    --size_;
    return remaining;
  }

  std::list<uint64_t> turns_;  // The callers that have work, next first.
  absl::flat_hash_map<uint64_t, Caller> by_caller_;
  absl::node_hash_map<std::string, Peers> by_key_;
  int64_t size_ = 0;
};

}  // namespace headrace
