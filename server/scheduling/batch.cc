#include "server/scheduling/batch.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "kernels/backend/profiler.h"

namespace headrace {

Batch::Batch(std::shared_ptr<Job> job, int step, absl::Time ready_since) {
  members_.push_back({std::move(job), step, ready_since});
}

void Batch::Absorb(Batch& other) {
  std::ranges::move(other.members_, std::back_inserter(members_));
}

std::vector<std::unique_ptr<Batch>> Batch::Disband() const {
  std::vector<std::unique_ptr<Batch>> batches;
  for (const auto& [job, step, ready_since, settled] : members_) {
    if (!settled) batches.push_back(std::make_unique<Batch>(job, step, ready_since));
  }
  return batches;
}

void Batch::Fail(const absl::Status& status) {
  for (Member& member : members_) {
    if (!std::exchange(member.settled, true)) member.job->Fail(status);
  }
}

bool Batch::finished() const { return std::ranges::all_of(members_, &Member::settled); }

bool Batch::abandoned() const {
  return std::ranges::all_of(
      members_, [](const Member& member) { return member.settled || member.job->stopped(); });
}

bool Batch::Prune(absl::Time now) {
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    if (member.settled) continue;
    if (now > member.job->deadline()) {
      member.job->Fail(absl::DeadlineExceededError(
          "the call ran into the server's time limit; ask for less work in one call"));
    }
    member.settled = member.job->stopped();
    if (member.settled && started()) items_[i].done = true;
  }
  if (!started()) {
    members_.erase(std::ranges::remove_if(members_, &Member::settled).begin(), members_.end());
  }
  return !finished();
}

// A step that cannot have its memory fails alone.
void Batch::Start(Stream& stream) {
  decltype(members_) bound;
  items_.reserve(members_.size());
  for (Member& member : members_) {
    Item item = {.plan = member.job->program().steps[member.step].plan.get()};
    if (const absl::Status status = member.job->Bind(member.step, stream, item); !status.ok()) {
      member.job->FailStep(member.step, status);
      continue;
    }
    items_.push_back(std::move(item));
    bound.push_back(std::move(member));
  }
  members_ = std::move(bound);
  if (started()) task_ = items_[0].plan->NewTask();
}

absl::Status Batch::Advance(Stream& stream) {
  absl::Status status;
  if (!started()) {
    const ProfileRange range(stream.device(), "upload");
    Start(stream);
  }
  if (started()) {
    const ProfileRange range(stream.device(), "compute");
    status = task_->Advance(stream, items_);
  }
  const ProfileRange range(stream.device(), "download");
  for (size_t i = 0; i < members_.size() && status.ok(); ++i) {
    if (!members_[i].settled && items_[i].done && items_[i].status.ok()) {
      members_[i].job->Fetch(members_[i].step, stream, items_[i]);
    }
  }
  const absl::Status waited = stream.Wait();
  return waited.ok() ? status : waited;
}

absl::Status Batch::RunSlice(Stream& stream) {
  const absl::Time start = absl::Now();
  absl::Status status = Advance(stream);
  const Stream::CopyTimes copies = stream.TakeCopyTimes();
  busy_.upload += copies.upload;
  busy_.download += copies.download;
  busy_.compute +=
      std::max(absl::Now() - start - copies.upload - copies.download, absl::ZeroDuration());
  return status;
}

void Batch::ForEachLastReport(absl::FunctionRef<void(const std::any&)> take) const {
  for (size_t i = 0; i < items_.size(); ++i) {
    const Item& item = items_[i];
    const bool ended = item.done && !members_[i].settled && !absl::IsInvalidArgument(item.status);
    if (ended && item.report.has_value()) take(item.report);
  }
}

void Batch::Settle(const absl::Status& status, const Job::Ready& ready) {
  const absl::Time busy_since = absl::Now() - busy_.upload - busy_.compute - busy_.download;
  // The last slice gives memory back before it answers, so that the caller's next call finds it.
  const bool last = !status.ok() || std::ranges::all_of(items_, &Item::done);
  if (last) task_.reset();
  Job::StepList next;
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    Item& item = items_[i];
    if (last) item.inputs.clear();
    if (!member.settled) {
      member.settled = last || item.done;
      if (!member.settled) {
        if (const auto& observer = member.job->program().observer) observer(item.report);
      } else if (!status.ok() || !item.status.ok()) {
        member.job->FailStep(member.step, status.ok() ? item.status : status);
      } else {
        Timing timing = busy_;
        timing.queue = std::max(busy_since - member.ready_since, absl::ZeroDuration());
        member.job->Complete(member.step, item, {timing, size(), last}, next);
      }
    }
    if (last) item.outputs.clear();
    // What one job's steps let run goes on together, so that it can batch again.
    if (!next.empty() && (i + 1 == members_.size() || members_[i + 1].job != member.job)) {
      ready(member.job, std::exchange(next, {}));
    }
  }
}

}  // namespace headrace
