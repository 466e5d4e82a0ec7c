#include "server/scheduling/lanes.h"

#include "absl/time/clock.h"

namespace headrace {
namespace {

// In slices: the most that one short step costs, and the most that a batch of each kind does.
constexpr double kShortStep = 1.0 / 16;
constexpr double kShortBatch = 1.0 / 4;
constexpr double kLongBatch = 8;

// What the host copies to or from pinned memory in the time of one slice.
constexpr double kCopiedBytesPerSlice = 32 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Lanes>> Lanes::Start(Device& device, Counts counts,
                                                    LaneEvents events) {
  std::unique_ptr<Lanes> lanes(new Lanes(device, std::move(events)));
  for (int i = 0; i < counts.short_work + counts.long_work; ++i) {
    const Priority priority = i < counts.short_work ? Priority::kHigh : Priority::kLow;
    ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, device.NewStream(priority));
    lanes->threads_.emplace_back([self = lanes.get(), stream = std::move(stream), priority] {
      self->Work(*stream, priority);
    });
  }
  return lanes;
}

Lanes::~Lanes() {
  closing_ = true;
  for (Queue& queue : queues_) {
    const absl::MutexLock lock(&queue.mutex);
    queue.changed.SignalAll();
  }
  threads_.clear();
  for (Queue& queue : queues_) {
    const absl::MutexLock lock(&queue.mutex);
    while (!queue.ready.empty()) {
      queue.ready.Pop(1, 0)[0]->Fail(absl::UnavailableError("the server is shutting down"));
    }
  }
}

double Lanes::CostInSlices(const Program& program, const Step& step) const {
  int64_t copied = 0;
  for (const int input : step.inputs) {
    if (program.slots[input].role == Slot::Role::kInline) copied += program.slots[input].bytes;
  }
  for (const Slot& slot : program.OutputsOf(step)) {
    if (slot.role == Slot::Role::kFetched) copied += slot.bytes;
  }
  return step.plan->summary().work / static_cast<double>(device_.description().slice_work) +
         static_cast<double>(copied) / kCopiedBytesPerSlice;
}

// All of a job's steps enter a queue together, so that they can batch with each other.
void Lanes::Push(const std::shared_ptr<Job>& job, const Job::StepList& steps,
                 absl::Time ready_since) {
  const Program& program = job->program();
  for (const Priority priority : {Priority::kHigh, Priority::kLow}) {
    Queue& queue = QueueFor(priority);
    std::optional<absl::MutexLock> lock;
    for (const int index : steps) {
      const Step& step = program.steps[index];
      const double cost = CostInSlices(program, step);
      if ((cost <= kShortStep) != (priority == Priority::kHigh)) continue;
      if (!lock.has_value()) lock.emplace(&queue.mutex);
      queue.ready.Push({program.caller, step.plan->summary().key, cost},
                       std::make_unique<Batch>(job, index, ready_since));
      ++waiting_;
    }
    if (lock.has_value()) queue.changed.Signal();
  }
}

void Lanes::Requeue(std::unique_ptr<Batch> batch) {
  Queue& queue = QueueFor(Priority::kLow);
  const uint64_t caller = batch->first_job().program().caller;
  const absl::MutexLock lock(&queue.mutex);
  queue.ready.Push({.caller = caller}, std::move(batch));
  ++waiting_;
  queue.changed.Signal();
}

std::unique_ptr<Batch> Lanes::Take(Priority priority) {
  Queue& queue = QueueFor(priority);
  std::vector<std::unique_ptr<Batch>> taken;
  {
    const absl::MutexLock lock(&queue.mutex);
    while (queue.ready.empty() && !closing_) queue.changed.Wait(&queue.mutex);
    if (closing_) return nullptr;
    taken = queue.ready.Pop(kMaxBatchItems, priority == Priority::kHigh ? kShortBatch : kLongBatch);
    if (!queue.ready.empty()) queue.changed.Signal();
  }
  waiting_ -= std::ssize(taken);
  for (size_t i = 1; i < taken.size(); ++i) taken[0]->Absorb(*taken[i]);
  return std::move(taken[0]);
}

void Lanes::Work(Stream& stream, Priority priority) {
  const auto push = [this](const std::shared_ptr<Job>& job, const Job::StepList& steps) {
    if (!steps.empty()) Push(job, steps, absl::Now());
  };
  while (std::unique_ptr<Batch> batch = Take(priority)) {
    if (!batch->Prune(absl::Now())) continue;
    if (!batch->started()) events_.batch_started(batch->first_step().operation, batch->size());
    ++busy_;
    const absl::Status status = batch->RunSlice(stream, push);
    --busy_;
    if (absl::IsUnavailable(status)) events_.device_lost(device_, status);
    if (!batch->finished()) Requeue(std::move(batch));
  }
}

}  // namespace headrace
