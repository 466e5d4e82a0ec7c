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

// Called from the lanes' threads. Neither may block.
struct LaneEvents {
  std::function<void(absl::string_view operation, int size)> batch_started = [](auto, auto) {};
  std::function<void(const Device&, const absl::Status&)> device_lost = [](auto&, auto&) {};
};

// A lane is a stream and the thread that feeds it. Short work has lanes of its own, with the higher
// priority. Long work goes to the back of its queue after each slice.
//
// There is no batching timer: an idle lane takes a lone step at once, and batches form while the
// lanes are busy. Thread-safe.
class Lanes {
 public:
  struct Counts {
    int short_work = 2;
    int long_work = 3;
  };

  static absl::StatusOr<std::unique_ptr<Lanes>> Start(Device& device, Counts counts,
                                                      LaneEvents events);

  // Fails whatever is still waiting.
  ~Lanes();

  void Push(const std::shared_ptr<Job>& job, const Job::StepList& steps, absl::Time ready_since);

  int64_t waiting() const { return waiting_; }
  int64_t busy() const { return busy_; }

 private:
  struct Queue {
    absl::Mutex mutex;
    absl::CondVar changed;
    ReadyQueue<std::unique_ptr<Batch>> ready ABSL_GUARDED_BY(mutex);
  };

  Lanes(Device& device, LaneEvents events) : device_(device), events_(std::move(events)) {}

  Queue& QueueFor(Priority priority) { return queues_[static_cast<int>(priority)]; }
  double CostInSlices(const Program& program, const Step& step) const;
  std::unique_ptr<Batch> Take(Priority priority);
  void Requeue(std::unique_ptr<Batch> batch);
  void Work(Stream& stream, Priority priority);

  Device& device_;
  const LaneEvents events_;
  std::array<Queue, 2> queues_;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<int64_t> busy_ = 0;
  std::atomic<bool> closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace
