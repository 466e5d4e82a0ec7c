#include "server/scheduling/lanes.h"

#include "absl/time/clock.h"

namespace headrace {
namespace {

// In slices: the most that a tiny step and a short one cost, and the most that a batch does.
constexpr double kTinyStep = 1.0 / 256;
constexpr double kShortStep = 1.0 / 16;
constexpr double kShortBatch = 1.0 / 4;
constexpr double kLongBatch = 8;

// What the host copies to or from pinned memory in the time of one slice.
constexpr double kCopiedBytesPerSlice = 32 << 20;

constexpr absl::Duration kWeedingInterval = absl::Milliseconds(10);

}  // namespace

std::unique_ptr<Stream> Lanes::Lane::TakeStream() {
  std::unique_ptr<Stream> stream = std::move(idle.back());
  idle.pop_back();
  return stream;
}

std::vector<std::unique_ptr<Batch>> Lanes::Lane::Weed(absl::Time now) {
  if (now < next_weeding) return {};
  next_weeding = now + kWeedingInterval;
  return ready.Extract(&Batch::abandoned);
}

absl::StatusOr<std::unique_ptr<Lanes>> Lanes::Open(Device& device, const Options& options) {
  std::unique_ptr<Lanes> lanes(new Lanes(device, options));
  for (int i = 0; i < lanes->streams(); ++i) {
    const bool is_short = i < options.short_streams;
    Lane& lane = is_short ? lanes->short_ : lanes->long_;
    ASSIGN_OR_RETURN(auto stream, device.NewStream(is_short ? Priority::kHigh : Priority::kLow));
    const absl::MutexLock lock(&lane.mutex);
    lane.idle.push_back(std::move(stream));
    for (int j = 0; j < (is_short ? options.threads_per_short_stream : 1); ++j) {
      lanes->threads_.emplace_back(&Lanes::Work, lanes.get(), std::ref(lane),
                                   is_short ? kShortBatch : kLongBatch);
    }
  }
  return lanes;
}

Lanes::~Lanes() {
  closing_ = true;
  for (Lane* lane : {&short_, &long_}) {
    const absl::MutexLock lock(&lane->mutex);
    lane->changed.SignalAll();
  }
  threads_.clear();
  for (Lane* lane : {&short_, &long_}) {
    const absl::MutexLock lock(&lane->mutex);
    while (!lane->ready.empty()) {
      lane->ready.Pop(1, 0)[0]->Fail(absl::UnavailableError("the server is shutting down"));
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

void Lanes::Start(const std::shared_ptr<Job>& job, const Job::StepList& steps,
                  absl::Time ready_since) {
  const Program& program = job->program();
  if (program.may_borrow_thread && program.steps.size() == 1 &&
      CostInSlices(program, program.steps[0]) <= kTinyStep) {
    absl::ReleasableMutexLock lock(&short_.mutex);
    // Only when all is quiet: under load, steps do better by waiting for each other.
    if (short_.ready.empty() && std::ssize(short_.idle) == options_.short_streams) {
      std::unique_ptr<Stream> stream = short_.TakeStream();
      lock.Release();
      return RunSlice(short_, std::move(stream), std::make_unique<Batch>(job, 0, ready_since));
    }
  }
  Push(job, steps, ready_since);
}

// All of a job's steps enter a queue together, so that they can batch with each other.
void Lanes::Push(const std::shared_ptr<Job>& job, const Job::StepList& steps,
                 absl::Time ready_since) {
  const Program& program = job->program();
  for (Lane* lane : {&short_, &long_}) {
    absl::InlinedVector<std::pair<double, std::unique_ptr<Batch>>, 1> batches;
    for (const int step : steps) {
      const double cost = CostInSlices(program, program.steps[step]);
      if ((cost <= kShortStep) == (lane == &short_)) {
        batches.emplace_back(cost, std::make_unique<Batch>(job, step, ready_since));
      }
    }
    if (batches.empty()) continue;
    waiting_ += std::ssize(batches);
    const absl::MutexLock lock(&lane->mutex);
    const bool awaited = lane->HasWork();  // Then a thread is on its way already.
    for (auto& [cost, batch] : batches) {
      const std::string& key = batch->first_step().plan->summary().key;
      lane->ready.Push({program.caller, key, cost}, std::move(batch));
    }
    if (!awaited && lane->HasWork()) lane->changed.Signal();
  }
}

void Lanes::Requeue(std::unique_ptr<Batch> batch) {
  const uint64_t caller = batch->first_job().program().caller;
  ++waiting_;
  const absl::MutexLock lock(&long_.mutex);
  long_.ready.Push({.caller = caller}, std::move(batch));
  long_.changed.Signal();
}

void Lanes::Work(Lane& lane, double most_cost) {
  while (true) {
    absl::ReleasableMutexLock lock(&lane.mutex);
    while (!lane.HasWork() && !closing_) lane.changed.Wait(&lane.mutex);
    if (closing_) return;
    std::unique_ptr<Stream> stream = lane.TakeStream();
    std::vector<std::unique_ptr<Batch>> taken = lane.ready.Pop(kMaxBatchItems, most_cost);
    std::vector<std::unique_ptr<Batch>> weeds = lane.Weed(absl::Now());
    if (lane.HasWork()) lane.changed.Signal();
    lock.Release();

    waiting_ -= std::ssize(taken) + std::ssize(weeds);
    weeds.clear();
    for (size_t i = 1; i < taken.size(); ++i) taken[0]->Absorb(*taken[i]);
    RunSlice(lane, std::move(stream), std::move(taken[0]));
  }
}

void Lanes::RunSlice(Lane& lane, std::unique_ptr<Stream> stream, std::unique_ptr<Batch> batch) {
  const absl::Time start = absl::Now();
  const bool runs = batch->Prune(start);
  absl::Status status;
  if (runs) {
    if (!batch->started()) {
      options_.events.batch_started(batch->first_step().operation, batch->size());
    }
    ++busy_;
    status = batch->RunSlice(*stream);
    --busy_;
    busy_nanoseconds_ +=
        absl::ToInt64Nanoseconds(std::max(absl::Now() - start, absl::ZeroDuration()));
  }
  {
    const absl::MutexLock lock(&lane.mutex);
    lane.idle.push_back(std::move(stream));
    if (lane.HasWork()) lane.changed.Signal();
  }
  if (!runs) return;
  if (absl::IsUnavailable(status)) options_.events.device_lost(device_, status);
  // There is no telling whose need it was, so each step tries again alone.
  if (absl::IsResourceExhausted(status) && batch->size() > 1) {
    auto steps = std::exchange(batch, nullptr)->Disband();
    for (std::unique_ptr<Batch>& step : steps) Requeue(std::move(step));
    return;
  }
  if (status.ok()) batch->ForEachLastReport(options_.events.step_ended);
  batch->Settle(status, [this](const std::shared_ptr<Job>& job, const Job::StepList& steps) {
    Push(job, steps, absl::Now());
  });
  if (!batch->finished()) Requeue(std::move(batch));
}

}  // namespace headrace
