#include "bench/kernels/harness.h"

#include <algorithm>
#include <future>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "kernels/cuda/runtime.h"

namespace headrace::bench {
namespace {

using Event = cuda::Owner<cudaEvent_t, cudaEventDestroy>;

Event Record(Stream& stream) {
  cudaEvent_t event = nullptr;
  Check(cuda::ToStatus(cudaEventCreate(&event)));
  Check(cuda::ToStatus(cudaEventRecord(event, cuda::Handle(stream))));
  return Event(event);
}

}  // namespace

void Check(const absl::Status& status) {
  if (status.ok()) return;
  absl::FPrintF(stderr, "%s\n", status.ToString());
  std::quick_exit(1);
}

double Seconds(Stream& stream, const std::function<void()>& enqueue) {
  constexpr int kWarmUps = 2;
  constexpr int kRuns = 11;
  // Clearing this evicts the cache, and keeps the GPU busy while the host enqueues the work.
  const Buffer filler = Must(stream.Allocate(256 << 20));
  std::vector<float> milliseconds(kWarmUps + kRuns);
  for (float& elapsed : milliseconds) {
    stream.Zero(filler.data(), filler.size());
    const Event start = Record(stream);
    enqueue();
    const Event end = Record(stream);
    Check(stream.Wait());
    Check(cuda::ToStatus(cudaEventElapsedTime(&elapsed, start.get(), end.get())));
  }
  std::sort(milliseconds.begin() + kWarmUps, milliseconds.end());
  return 1e-3 * milliseconds[kWarmUps + kRuns / 2];
}

Timed TimePlan(Stream& stream, Plan& plan, const std::vector<Buffer>& inputs) {
  std::promise<absl::Status> prepared;
  plan.Prepare(stream.device(), {},
               [&](const absl::Status& status) { prepared.set_value(status); });
  Check(prepared.get_future().get());
  Timed timed = {};
  for (const TensorType& type : plan.summary().outputs) {
    timed.outputs.push_back(Must(stream.Allocate(type.bytes())));
  }

  Item item;
  std::unique_ptr<Task> task;
  timed.seconds = Seconds(stream, [&] {
    item = {&plan, {inputs.begin(), inputs.end()}, {timed.outputs.begin(), timed.outputs.end()}};
    task = plan.NewTask();
    Check(task->Advance(stream, {&item, 1}));
    while (!item.done) {
      Check(stream.Wait());
      if (!item.done) Check(task->Advance(stream, {&item, 1}));
    }
  });
  Check(item.status);
  return timed;
}

void Report(absl::string_view work, absl::string_view unit, double ours, absl::string_view peer,
            double theirs, std::optional<double> target) {
  nlohmann::ordered_json row = {{"work", std::string(work)},
                                {"ours", ours},
                                {"peer", std::string(peer)},
                                {"theirs", theirs},
                                {"unit", std::string(unit)}};
  if (target.has_value()) row["target"] = *target;
  absl::PrintF("%s\n", row.dump());
  std::fflush(stdout);
}

double CopyBandwidth(Stream& stream) {
  const Buffer from = RandomReals(stream, Must(TensorType::Make(DType::kFloat32, {1 << 28})), 1);
  const Buffer to = Must(stream.Allocate(from.size()));
  return 2.0 * static_cast<double>(from.size()) /
         Seconds(stream, [&] { stream.Copy(from.data(), to.data(), from.size()); });
}

}  // namespace headrace::bench
