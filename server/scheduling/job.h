// A program on its way through a device.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "server/scheduling/program.h"
#include "server/store/residency.h"

namespace headrace {

// Knows which steps can run, holds the buffers between them, and answers exactly once.
//
// A failure is answered at once. Whatever is still on a stream shares the job, so its memory
// stays, and stays reserved, until the stream has let go. Thread-safe.
class Job {
 public:
  // Takes the program back with its results filled in. It may move those out, but not the plans.
  using Done = absl::AnyInvocable<void(absl::StatusOr<Program*>)>;
  using StepList = absl::InlinedVector<int, 2>;
  using Ready = std::function<void(const std::shared_ptr<Job>&, const StepList&)>;

  struct Ending {
    Timing timing;
    int batch_size;
    bool workspace_is_free;  // Otherwise the step's batch goes on, and holds the job.
  };

  // `program` has its device. Past `deadline` the job fails.
  Job(Program program, Residency& residency, absl::Time deadline, Done done);

  const Program& program() const { return program_; }
  absl::Time deadline() const { return deadline_; }

  // Whether the job has been answered, so that further work on it is wasted.
  bool stopped() const { return stopped_; }

  void Fail(const absl::Status& status);
  void FailStep(int step, const absl::Status& status) {
    Fail(program_.InStep(step, program_.steps[step].operation, status));
  }

  // Gets past `shedder`, and reserves host memory for inline inputs and fetched outputs.
  absl::Status Admit(LoadShedder& shedder, absl::Time now);

  // Holds the stored inputs on the device and reserves all other memory. Unless `may_move`, it
  // refuses rather than spill or bring back a value, which is slow.
  absl::Status ReserveDeviceMemory(bool may_move);

  // Has every plan prepared, and then passes `ready` the steps that wait for no other.
  static void Prepare(const std::shared_ptr<Job>& job, Ready ready);

  // Uploads a step's inline inputs, and allocates its outputs. May be repeated until Complete.
  absl::Status Bind(int step, Stream& stream, Item& item);

  // Has the stream's next Wait deliver the outputs of `item` that are fetched.
  void Fetch(int step, Stream& stream, const Item& item);

  // Takes what `item` made, and adds to `ready` the steps that were waiting only for it.
  void Complete(int step, Item& item, const Ending& ending, StepList& ready);

 private:
  LoadShedder::Shares MemoryShares() const;

  // The most device memory in use at once. Chains the steps, if that makes it much less.
  int64_t PlanMemory();

  static void PrepareFrom(const std::shared_ptr<Job>& job, int step);

  Program program_;
  Residency& residency_;
  Ready ready_;
  const absl::Time deadline_;
  Done done_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> half_prepared_ = false;
  std::vector<StepList> dependents_;
  int64_t host_bytes_ = 0;
  int64_t device_bytes_ = 0;

  absl::Mutex mutex_;
  Reservation device_room_ ABSL_GUARDED_BY(mutex_);
  std::vector<Buffer> buffers_ ABSL_GUARDED_BY(mutex_);  // By slot.
  std::vector<int> uses_left_ ABSL_GUARDED_BY(mutex_);   // By slot.
  std::vector<int> waiting_for_ ABSL_GUARDED_BY(mutex_);
  size_t steps_left_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace
