#include "server/scheduling/job.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"

namespace headrace {

using Role = Slot::Role;

namespace {

// A large output holds whole blocks of staging memory until it is sent.
int64_t FetchedBytes(const Device& device, int64_t bytes) {
  const bool staged = bytes > Stream::kPackedBytes && !device.description().shares_host_memory;
  return staged ? RoundUp(bytes, BlockPool::kBlockBytes) : bytes;
}

}  // namespace

Job::Job(Program program, Residency& residency, absl::Time deadline, Done done)
    : program_(std::move(program)),
      residency_(residency),
      deadline_(deadline),
      done_(std::move(done)),
      dependents_(program_.steps.size()),
      buffers_(program_.slots.size()),
      uses_left_(program_.slots.size()),
      waiting_for_(program_.steps.size()),
      steps_left_(program_.steps.size()) {
  for (int step = 0; step < std::ssize(program_.steps); ++step) {
    for (const int input : program_.steps[step].inputs) {
      ++uses_left_[input];
      if (const int producer = program_.slots[input].producer; producer >= 0) {
        dependents_[producer].push_back(step);
        ++waiting_for_[step];
      }
    }
  }
  for (const Step& step : program_.steps) {
    host_bytes_ += kStepOverheadBytes + step.plan->summary().plan_bytes;
  }
  for (const Slot& slot : program_.slots) {
    if (slot.role == Role::kInline) host_bytes_ += slot.bytes;
    if (slot.role == Role::kFetched) host_bytes_ += FetchedBytes(*program_.device, slot.bytes);
  }
  device_bytes_ = PlanMemory();
}

LoadShedder::Shares Job::MemoryShares() const {
  const Budget& host = residency_.host();
  const Budget& device = program_.device->memory();
  if (&host == &device) return {ShareOf(host, host_bytes_ + device_bytes_)};
  // A device gets room by spilling to the host.
  return {ShareOf(host, host_bytes_), ShareOf(device, device_bytes_, host.free_bytes())};
}

absl::Status Job::Admit(LoadShedder& shedder, absl::Time now) {
  Budget& host = residency_.host();
  Budget& device = program_.device->memory();
  int64_t need = device_bytes_ + (&host == &device ? host_bytes_ : 0);
  absl::flat_hash_set<const Storage*> counted;
  for (const Slot& slot : program_.slots) {
    if (slot.role == Role::kStored && counted.insert(slot.value->storage().get()).second) {
      need += StoredBytes(slot.bytes);
    }
  }
  // What can never fit is refused before anything moves for it, and told its whole need.
  if (need > device.limit_bytes()) return device.Reserve(need).status();
  Reservation id_room;
  if (const int64_t ids = std::ranges::count(program_.slots, Role::kKept, &Slot::role); ids > 0) {
    ASSIGN_OR_RETURN(id_room, residency_.ReserveIds(ids));
  }
  ASSIGN_OR_RETURN(program_.admission,
                   Admission::Of(program_.caller, host_bytes_, MemoryShares(), host, shedder, now));
  program_.id_room = std::move(id_room);
  return absl::OkStatus();
}

int64_t Job::PlanMemory() {
  const absl::MutexLock lock(&mutex_);
  std::vector<int> uses = uses_left_;
  int64_t total = 0;
  int64_t live = 0;
  int64_t peak = 0;
  for (int step = 0; step < std::ssize(program_.steps); ++step) {
    // More than this fits nowhere, and stopping at it keeps the sums from overflowing.
    constexpr uint64_t kVastBytes = uint64_t{1} << 48;
    const int64_t workspace = program_.steps[step].plan->summary().workspace_bytes;
    auto taken = static_cast<int64_t>(std::min<uint64_t>(workspace, kVastBytes));
    int64_t released = taken;
    for (const int input : program_.steps[step].inputs) {
      const Slot& slot = program_.slots[input];
      if (slot.role == Role::kInline) taken += StoredBytes(slot.bytes);
      if (--uses[input] == 0 && (slot.role == Role::kInline || slot.role == Role::kTemporary)) {
        released += StoredBytes(slot.bytes);
      }
    }
    for (const Slot& slot : program_.OutputsOf(program_.steps[step])) {
      taken += StoredBytes(slot.bytes);
      if (slot.role == Role::kTemporary && uses[&slot - program_.slots.data()] == 0) {
        released += StoredBytes(slot.bytes);
      }
    }
    if (std::cmp_greater(live + taken, kVastBytes)) return live + taken;
    total += taken;
    peak = std::max(peak, live + taken);
    live += taken - released;
  }
  // Steps that are large enough for this to matter gain nothing from running side by side.
  if (total - peak <= program_.device->memory().limit_bytes() / 64) return total;
  for (int step = 1; step < std::ssize(program_.steps); ++step) {
    dependents_[step - 1].push_back(step);
    ++waiting_for_[step];
  }
  return peak;
}

void Job::Fail(const absl::Status& status) {
  if (stopped_.exchange(true)) return;
  program_.admission.pass = {};
  std::exchange(done_, nullptr)(status);
}

absl::Status Job::ReserveDeviceMemory(bool may_move) {
  Device& device = *program_.device;
  const absl::MutexLock lock(&mutex_);
  // Those that are here already are held first, so that none is spilled to make room for another.
  std::vector<size_t> absent;
  int64_t kept_bytes = 0;
  for (size_t i = 0; i < program_.slots.size(); ++i) {
    const Slot& slot = program_.slots[i];
    if (slot.role == Role::kKept) kept_bytes += slot.bytes;
    if (slot.role != Role::kStored) continue;
    if (Location location = slot.value->Locate(); location.device == &device) {
      buffers_[i] = std::move(location.buffer);
    } else {
      absent.push_back(i);
    }
  }
  if (!absent.empty() && !may_move) return absl::UnavailableError("an input is elsewhere");
  for (const size_t i : absent) {
    ASSIGN_OR_RETURN(buffers_[i], residency_.Bring(*program_.slots[i].value, device));
  }
  if (kept_bytes > 0 && &device.memory() == &residency_.host()) {
    RETURN_IF_ERROR(residency_.ReserveToStore(residency_.host(), kept_bytes).status());
  }
  ASSIGN_OR_RETURN(device_room_, may_move ? residency_.MakeRoom(device, device_bytes_)
                                          : device.memory().Reserve(device_bytes_));
  return absl::OkStatus();
}

void Job::Prepare(const std::shared_ptr<Job>& job, Ready ready) {
  job->ready_ = std::move(ready);
  PrepareFrom(job, 0);
}

// One plan at a time, so that a long program holds one place among the waiting compiles. Of the
// call to a plan and its answer, whichever ends second goes on to the next.
void Job::PrepareFrom(const std::shared_ptr<Job>& job, int step) {
  for (; step < std::ssize(job->program_.steps) && !job->stopped(); ++step) {
    job->half_prepared_ = false;
    Plan& plan = *job->program_.steps[step].plan;
    const Requester requester = {job->program_.caller, &job->stopped_};
    plan.Prepare(*job->program_.device, requester, [job, step](const absl::Status& status) {
      if (!status.ok()) job->FailStep(step, status);
      if (job->half_prepared_.exchange(true)) PrepareFrom(job, step + 1);
    });
    if (!job->half_prepared_.exchange(true)) return;
  }
  if (job->stopped()) return;
  StepList first;
  {
    const absl::MutexLock lock(&job->mutex_);
    for (int i = 0; i < std::ssize(job->waiting_for_); ++i) {
      if (job->waiting_for_[i] == 0) first.push_back(i);
    }
  }
  job->ready_(job, first);
}

absl::Status Job::Bind(int step, Stream& stream, Item& item) {
  for (const int input : program_.steps[step].inputs) {
    const Slot& slot = program_.slots[input];
    if (slot.role == Role::kInline) {
      ASSIGN_OR_RETURN(item.inputs.emplace_back(), stream.Upload(slot.value->Locate().host));
    } else {
      const absl::MutexLock lock(&mutex_);
      item.inputs.push_back(buffers_[input]);
    }
  }
  for (const Slot& slot : program_.OutputsOf(program_.steps[step])) {
    ASSIGN_OR_RETURN(item.outputs.emplace_back(), slot.role == Role::kKept
                                                      ? stream.Allocate(slot.bytes)
                                                      : stream.AllocatePacked(slot.bytes));
  }
  return absl::OkStatus();
}

void Job::Fetch(int step, Stream& stream, const Item& item) {
  const std::span<Slot> outputs = program_.OutputsOf(program_.steps[step]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].role != Role::kFetched) continue;
    stream.Download(item.outputs[i],
                    [&slot = outputs[i], &type = item.plan->summary().outputs[i]](
                        absl::Cord bytes) { slot.value = Value::OnHost(type, std::move(bytes)); });
  }
}

void Job::Complete(int step, Item& item, const Ending& ending, StepList& ready) {
  Step& own = program_.steps[step];
  own.timing = ending.timing;
  own.batch_size = ending.batch_size;
  own.report = std::move(item.report);
  for (const int input : own.inputs) {
    if (Slot& slot = program_.slots[input]; slot.role == Role::kInline) slot.value.reset();
  }
  {
    const absl::MutexLock lock(&mutex_);
    for (size_t i = 0; i < item.outputs.size(); ++i) {
      const size_t index = own.first_output + i;
      Slot& slot = program_.slots[index];
      Buffer buffer = item.outputs[i];
      if (slot.role == Role::kKept) {
        buffer = buffer.With(device_room_.Split(StoredBytes(slot.bytes)));
        slot.value = Value::OnDevice(own.plan->summary().outputs[i], *program_.device, buffer);
      }
      if (uses_left_[index] > 0) buffers_[index] = std::move(buffer);
    }
    for (const int input : own.inputs) {
      if (--uses_left_[input] == 0) buffers_[input] = {};
    }
    for (const int dependent : dependents_[step]) {
      if (--waiting_for_[dependent] == 0) ready.push_back(dependent);
    }
    if (--steps_left_ > 0) return;
    if (ending.workspace_is_free) device_room_ = {};
  }
  for (Slot& slot : program_.slots) {
    if (slot.role == Role::kStored) slot.value.reset();
  }
  if (stopped_.exchange(true)) return;
  program_.admission.pass.NoteWait(program_.steps[0].timing.queue, absl::Now());
  std::exchange(done_, nullptr)(&program_);
}

}  // namespace headrace
