// Admits programs, and places them on devices.
#pragma once

#include <memory>
#include <vector>

#include "kernels/core/thread_pool.h"
#include "server/scheduling/lanes.h"

namespace headrace {

// Thread-safe.
class Scheduler {
 public:
  struct Options {
    Lanes::Options lanes;
    absl::Duration time_limit = absl::Minutes(10);  // For one program.
  };

  // Drives all of `residency`'s devices.
  static absl::StatusOr<std::unique_ptr<Scheduler>> Start(Residency& residency,
                                                          const Options& options);

  // Reserves all the memory that `program` needs, or refuses it, and runs it. Blocks for no more
  // than a tiny step. Calls `done` once, from any thread, perhaps before it returns. To cancel,
  // fail the job.
  std::weak_ptr<Job> Submit(Program program, Job::Done done);

  // For a call that holds host memory and is not yet a program.
  absl::StatusOr<Admission> Admit(uint64_t caller, int64_t host_bytes);

  absl::Duration time_limit() const { return time_limit_; }

  // The programs that have been admitted, and whose work or reply is not over.
  int64_t running() const { return shedder_->calls(); }

  // By position among the devices.
  const Lanes& lanes(size_t device) const { return *lanes_[device]; }

 private:
  Scheduler(Residency& residency, absl::Duration time_limit)
      : residency_(residency), time_limit_(time_limit) {}

  // The device that holds most of the program's stored bytes, or else the least loaded.
  size_t Place(const Program& program) const;

  Residency& residency_;
  const absl::Duration time_limit_;

  // A job that is waiting for a compile can outlast the scheduler.
  const std::shared_ptr<LoadShedder> shedder_ = std::make_shared<LoadShedder>();
  std::vector<std::shared_ptr<Lanes>> lanes_;

  ThreadPool mover_{1};  // Admits the programs for which values must move.
};

}  // namespace headrace
