#include "server/scheduling/scheduler.h"

#include "absl/time/clock.h"

namespace headrace {
namespace {

// Host memory that a step takes whatever its size: its plan, its messages, its place in a queue.
constexpr int64_t kStepOverheadBytes = 4 << 10;

int64_t HostBytes(const Program& program) {
  int64_t bytes = std::ssize(program.steps) * kStepOverheadBytes;
  for (const Slot& slot : program.slots) {
    if (slot.role == Slot::Role::kInline || slot.role == Slot::Role::kFetched) bytes += slot.bytes;
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Scheduler>> Scheduler::Start(Residency& residency,
                                                            const Options& options) {
  std::unique_ptr<Scheduler> scheduler(new Scheduler(residency, options.time_limit));
  for (Device* device : residency.devices()) {
    ASSIGN_OR_RETURN(scheduler->lanes_.emplace_back(),
                     Lanes::Start(*device, options.lanes, options.events));
  }
  return scheduler;
}

size_t Scheduler::Place(const Program& program) const {
  const std::vector<Device*>& devices = residency_.devices();
  if (devices.size() == 1) return 0;
  const auto merit = [&](size_t device) {
    int64_t held = 0;
    for (const Slot& slot : program.slots) {
      if (slot.role == Slot::Role::kStored && slot.value->Locate().device == devices[device]) {
        held += slot.bytes;
      }
    }
    return std::tuple(held, -lanes_[device]->waiting() - lanes_[device]->busy(),
                      devices[device]->memory().free_bytes());
  };
  size_t best = 0;
  for (size_t device = 1; device < devices.size(); ++device) {
    if (merit(device) > merit(best)) best = device;
  }
  return best;
}

std::weak_ptr<Job> Scheduler::Submit(Program program, Job::Done done) {
  absl::StatusOr<Reservation> host_room = residency_.host().Reserve(HostBytes(program));
  if (!host_room.ok()) {
    done(host_room.status());
    return {};
  }
  const size_t place = Place(program);
  program.device = residency_.devices()[place];
  program.host_room = *std::move(host_room);
  const absl::Time now = absl::Now();
  auto job = std::make_shared<Job>(std::move(program), now + time_limit_, std::move(done));

  // A compile can outlast the scheduler.
  auto start = [job, now, weak_lanes = std::weak_ptr(lanes_[place])] {
    Job::Prepare(job, [job, now, weak_lanes](const Job::StepList& steps) {
      if (const std::shared_ptr<Lanes> lanes = weak_lanes.lock())
        return lanes->Push(job, steps, now);
      job->Fail(absl::UnavailableError("the server is shutting down"));
    });
  };
  if (job->Admit(residency_, /*may_move=*/false).ok()) {
    start();
  } else {
    mover_.Schedule([this, job, start = std::move(start)] {
      if (job->stopped()) return;
      const absl::Status admitted = job->Admit(residency_, /*may_move=*/true);
      admitted.ok() ? start() : job->Fail(admitted);
    });
  }
  return job;
}

}  // namespace headrace
