#include "server/scheduling/scheduler.h"

#include "absl/time/clock.h"

namespace headrace {

absl::StatusOr<std::unique_ptr<Scheduler>> Scheduler::Start(Residency& residency,
                                                            const Options& options) {
  std::unique_ptr<Scheduler> scheduler(new Scheduler(residency, options.time_limit));
  for (Device* device : residency.devices()) {
    ASSIGN_OR_RETURN(scheduler->lanes_.emplace_back(), Lanes::Open(*device, options.lanes));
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

absl::StatusOr<Admission> Scheduler::Admit(uint64_t caller, int64_t host_bytes) {
  Budget& host = residency_.host();
  return Admission::Of(caller, host_bytes, {ShareOf(host, host_bytes)}, host, *shedder_,
                       absl::Now());
}

std::weak_ptr<Job> Scheduler::Submit(Program program, Job::Done done) {
  const size_t place = Place(program);
  const absl::Time now = absl::Now();
  program.device = residency_.devices()[place];
  auto job =
      std::make_shared<Job>(std::move(program), residency_, now + time_limit_, std::move(done));
  if (const absl::Status admitted = job->Admit(*shedder_, now); !admitted.ok()) {
    job->Fail(admitted);
    return {};
  }

  auto start = [job, now, weak_lanes = std::weak_ptr(lanes_[place])] {
    Job::Prepare(job,
                 [now, weak_lanes](const std::shared_ptr<Job>& ready, const Job::StepList& steps) {
                   if (const auto lanes = weak_lanes.lock()) return lanes->Start(ready, steps, now);
                   ready->Fail(absl::UnavailableError("the server is shutting down"));
                 });
  };
  if (job->ReserveDeviceMemory(/*may_move=*/false).ok()) {
    start();
  } else {
    mover_.Schedule([job, start = std::move(start)] {
      if (job->stopped()) return;
      const absl::Status reserved = job->ReserveDeviceMemory(/*may_move=*/true);
      reserved.ok() ? start() : job->Fail(reserved);
    });
  }
  return job;
}

}  // namespace headrace
