// One device's queues, and the streams that empty them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "server/scheduling/batch.h"
#include "server/scheduling/ready_queue.h"

namespace headrace {

// Called from the threads that run batches. None may block.
struct LaneEvents {
  std::function<void(absl::string_view operation, int size)> batch_started = [](auto, auto) {};
  std::function<void(const std::any& report)> step_ended = [](auto&) {};
  std::function<void(const Device&, const absl::Status&)> device_lost = [](auto&, auto&) {};
};

// Short work has a queue and streams of its own, with the higher priority. Long work goes to the
// back of its queue after each slice.
//
// There is no batching timer: an idle stream takes a lone step at once, and batches form while the
// streams are busy. Answering a batch takes longer than running it, so there are more threads than
// streams, and a thread gives its stream back before it answers. Thread-safe.
class Lanes {
 public:
  struct Options {
    int short_streams = 3;
    int long_streams = 3;
    int threads_per_short_stream = 2;

    LaneEvents events;
  };

  static absl::StatusOr<std::unique_ptr<Lanes>> Open(Device& device, const Options& options);

  // Fails whatever is still waiting.
  ~Lanes();

  // Takes a job's first steps.
  void Start(const std::shared_ptr<Job>& job, const Job::StepList& steps, absl::Time ready_since);

  int64_t waiting() const { return waiting_; }
  int64_t busy() const { return busy_; }
  int streams() const { return options_.short_streams + options_.long_streams; }
  absl::Duration busy_time() const { return absl::Nanoseconds(busy_nanoseconds_.load()); }

 private:
  struct Lane {
    absl::Mutex mutex;
    absl::CondVar changed;
    ReadyQueue<std::unique_ptr<Batch>> ready ABSL_GUARDED_BY(mutex);
    std::vector<std::unique_ptr<Stream>> idle ABSL_GUARDED_BY(mutex);
    absl::Time next_weeding ABSL_GUARDED_BY(mutex);

    bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
      return !ready.empty() && !idle.empty();
    }
    std::unique_ptr<Stream> TakeStream() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

    // Now and then, takes out cancelled work, which would hold its memory until its turn came.
    std::vector<std::unique_ptr<Batch>> Weed(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  };

  Lanes(Device& device, Options options) : device_(device), options_(std::move(options)) {}

  double CostInSlices(const Program& program, const Step& step) const;
  void Push(const std::shared_ptr<Job>& job, const Job::StepList& steps, absl::Time ready_since);
  void Requeue(std::unique_ptr<Batch> batch);
  void Work(Lane& lane, double most_cost);
  void RunSlice(Lane& lane, std::unique_ptr<Stream> stream, std::unique_ptr<Batch> batch);

  Device& device_;
  const Options options_;
  Lane short_;
  Lane long_;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<int64_t> busy_ = 0;
  std::atomic<int64_t> busy_nanoseconds_ = 0;  // Over all streams.
  std::atomic<bool> closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace
