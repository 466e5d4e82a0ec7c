// Steps that share a task.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/scheduling/job.h"

namespace headrace {

// Starts as one ready step, takes in others with its key, and then runs slice by slice. Each of its
// steps is completed or failed as soon as it can be. One thread at a time.
class Batch {
 public:
  Batch(std::shared_ptr<Job> job, int step, absl::Time ready_since);

  // Only before the first slice.
  void Absorb(Batch& other);

  // Gives up the steps that are not settled, each as a batch of its own that has yet to start.
  std::vector<std::unique_ptr<Batch>> Disband() const;

  void Fail(const absl::Status& status);

  // Drops the steps whose jobs have stopped or run out of time. Returns whether any is left.
  bool Prune(absl::Time now);

  // Runs one slice and waits for it. After an error, the batch can run no further.
  absl::Status RunSlice(Stream& stream);

  // Between a slice and Settle: passes on the report of each step that it has run to its end,
  // whether to success or not.
  void ForEachLastReport(absl::FunctionRef<void(const std::any&)> take) const;

  // Completes or fails the steps that the slice, which returned `status`, has ended. `ready` takes
  // the steps that this lets run.
  void Settle(const absl::Status& status, const Job::Ready& ready);

  bool started() const { return !items_.empty(); }
  bool finished() const;
  bool abandoned() const;  // Whether nobody waits for any of its steps.
  int size() const { return static_cast<int>(members_.size()); }
  const Job& first_job() const { return *members_[0].job; }
  const Step& first_step() const { return members_[0].job->program().steps[members_[0].step]; }

 private:
  struct Member {
    std::shared_ptr<Job> job;
    int step;
    absl::Time ready_since;
    bool settled = false;  // Completed, failed or abandoned.
  };

  void Start(Stream& stream);
  absl::Status Advance(Stream& stream);

  absl::InlinedVector<Member, 1> members_;
  std::vector<Item> items_;  // One for each member, from the first slice on.
  std::unique_ptr<Task> task_;
  Timing busy_;  // Time on a stream.
};

}  // namespace headrace
