// The contract between an operation and whoever runs it.
#pragma once

#include <any>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "absl/functional/any_invocable.h"
#include "kernels/backend/stream.h"
#include "kernels/core/tensor_type.h"

namespace headrace {

class Plan;

// A launch takes at most this many items.
inline constexpr int kMaxBatchItems = 64;

// On whose behalf a plan is prepared.
struct Requester {
  uint64_t caller = 0;  // Callers take turns.

  // If given, turns true once nobody waits for the plan. Must live as long as the plan.
  const std::atomic<bool>* abandoned = nullptr;
};

// One problem in a launch. A lone call is a batch of one.
struct Item {
  const Plan* plan = nullptr;

  // On the device, in the order that the plan states. Outputs are not cleared.
  absl::InlinedVector<Buffer, 4> inputs;
  absl::InlinedVector<Buffer, 1> outputs;

  // Set by the task once the work enqueued so far completes this item, or by the task's owner,
  // between slices, to abandon it.
  bool done = false;

  // A failure of this item alone. Final, like `report`, after the Wait that follows `done`.
  absl::Status status;

  // What the operation has to say beside its outputs; between slices, its progress.
  std::any report;

  template <typename P>
  const P& plan_as() const {
    return static_cast<const P&>(*plan);
  }
};

// The work for a batch of items whose plans share a key.
class Task {
 public:
  virtual ~Task() = default;

  // Enqueues the next slice, of about Device::Description::slice_work, and marks the items that it
  // completes. May wait for the stream.
  //
  // The owner waits for the stream after each call, and calls again while an item is not done:
  // with the same items, on any stream of the same device. An error fails all that remain.
  virtual absl::Status Advance(Stream& stream, std::span<Item> items) = 0;
};

// What a pure function made of a step's arguments. All checking and size arithmetic is behind it.
class Plan {
 public:
  struct Summary {
    absl::InlinedVector<TensorType, 1> outputs;

    // Plans with equal keys can share a task. An empty key shares with none.
    std::string key;

    // The most device memory that the task allocates for this item.
    int64_t workspace_bytes = 0;

    // A guess at the memory traffic, in bytes. It keeps long work out of the way of short work.
    double work = 0;

    // The host memory that the plan itself holds, if that grows with the request.
    int64_t plan_bytes = 0;
  };

  virtual ~Plan() = default;

  const Summary& summary() const { return summary_; }

  // Gets whatever is slow to get, such as a compiled kernel, without blocking. Comes before
  // NewTask. Calls `done` once, from any thread; the plan must live until then.
  virtual void Prepare(Device& /*device*/, Requester /*requester*/,
                       absl::AnyInvocable<void(absl::Status)> done) {
    done(absl::OkStatus());
  }

  // A task for this plan and any others with its key.
  virtual std::unique_ptr<Task> NewTask() const = 0;

 protected:
  explicit Plan(Summary summary) : summary_(std::move(summary)) {}

 private:
  Summary summary_;
};

// A batch key: the operation's name and the bytes of `parts`, which must have no padding.
template <typename... Parts>
std::string MakeKey(absl::string_view operation, const Parts&... parts) {
  static_assert((std::is_trivially_copyable_v<Parts> && ...));
  std::string key(operation);
  key.reserve(operation.size() + (sizeof(Parts) + ... + 0));
  (key.append(reinterpret_cast<const char*>(&parts), sizeof(Parts)), ...);
  return key;
}

}  // namespace headrace
