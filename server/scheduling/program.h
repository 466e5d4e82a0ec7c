// What every compute call decodes to, and what comes of it.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "kernels/backend/plan.h"
#include "server/scheduling/admission.h"
#include "server/store/value.h"

namespace headrace {

// A tensor of the program: given, or the output of a step.
struct Slot {
  enum class Role : uint8_t {
    kInline,     // Given, on the host; it goes up with its step.
    kStored,     // Given; it is brought to the device, and stays there.
    kTemporary,  // An output that is released after its last use.
    kFetched,    // An output that comes back to the host.
    kKept,       // An output that outlives the program, on the device.
  };

  Role role;
  int64_t bytes;
  std::optional<Value> value;  // For an output that is fetched or kept, once it has been computed.
  int producer = -1;           // The step whose output this is.
};

struct Timing {
  absl::Duration queue;
  absl::Duration upload;
  absl::Duration compute;
  absl::Duration download;
};

// Host memory that a step takes however plain it is: its plan, its messages, its place in a queue.
inline constexpr int64_t kStepOverheadBytes = 4 << 10;

struct Step {
  absl::string_view operation;  // A static string.
  std::unique_ptr<Plan> plan;
  absl::InlinedVector<int, 4> inputs;  // Slots.
  int first_output = 0;                // The outputs' slots are consecutive.

  // Filled in as the step completes.
  Timing timing;
  int batch_size = 0;
  std::any report;
};

// Steps over slots. A step uses only the outputs of earlier steps.
struct Program {
  std::vector<Slot> slots;
  std::vector<Step> steps;

  // Programs with the same caller share one place in the queue's rotation.
  uint64_t caller = 0;

  // Whether the thread that submits this has nothing else to do. A tiny step then runs on it, which
  // costs less than waking another.
  bool may_borrow_thread = false;

  // Whether an error says which step it came from.
  bool name_steps = false;

  // If set, takes a step's report between its slices. Must not block.
  std::function<void(const std::any&)> observer;

  // Filled in on admission.
  Device* device = nullptr;
  Admission admission;
  Reservation id_room;  // kIdBytes for each output that is kept.

  std::span<Slot> OutputsOf(const Step& step) {
    return std::span(slots).subspan(step.first_output, step.plan->summary().outputs.size());
  }
  std::span<const Slot> OutputsOf(const Step& step) const {
    return std::span(slots).subspan(step.first_output, step.plan->summary().outputs.size());
  }

  absl::Status InStep(size_t step, absl::string_view operation, const absl::Status& status) const {
    if (!name_steps || status.ok()) return status;
    return Within(absl::StrCat("step ", step, " (", operation, ")"), status);
  }
};

}  // namespace headrace
