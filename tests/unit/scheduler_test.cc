#include "server/scheduling/scheduler.h"

#include <future>
#include <latch>

#include "kernels/gather/plan.h"
#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"
#include "tests/support/deferred_device.h"
#include "tests/support/host_tensor.h"

namespace headrace::testing {
namespace {

using Role = Slot::Role;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr int64_t kDeviceBytes = 64 << 20;

struct Finished {
  std::vector<int32_t> last_output;
  int batch_size;
};

void AddInput(Program& program, const std::vector<int32_t>& values) {
  const HostTensor tensor = HostTensor::Of(DType::kInt32, values);
  program.slots.push_back(
      {Role::kInline, tensor.type.bytes(), Value::OnHost(tensor.type, absl::Cord(tensor.bytes))});
}

// Adds a step whose arguments "a" and "i" are the int32 vectors in `slots`.
void AddGather(Program& program, absl::string_view text, std::array<int, 2> slots, Role role) {
  const auto type = [&](int slot) {
    return Must(TensorType::Make(DType::kInt32, {program.slots[slot].bytes / 4}));
  };
  std::unique_ptr<Plan> plan =
      Must(PlanGather({text, {{"a", type(slots[0])}, {"i", type(slots[1])}}}));
  const auto output = static_cast<int>(program.slots.size());
  program.slots.push_back(
      {role, plan->summary().outputs[0].bytes(), {}, static_cast<int>(program.steps.size())});
  program.steps.push_back({"gather", std::move(plan), {slots[0], slots[1]}, output});
}

Program Lookup(const std::vector<int32_t>& a, const std::vector<int32_t>& i) {
  Program program;
  AddInput(program, a);
  AddInput(program, i);
  AddGather(program, "a[i]", {0, 1}, Role::kFetched);
  return program;
}

Program EndlessSolve() {
  std::unique_ptr<Plan> plan = Must(PlanSolve({.a = {Must(PlanGrid({.shape = {40, 40}}))},
                                               .b = {1},
                                               .options = {.sweeps = int64_t{1} << 60}}));
  Program program;
  program.slots.push_back({Role::kFetched, plan->summary().outputs[0].bytes(), {}, 0});
  program.steps.push_back({"solve", std::move(plan)});
  return program;
}

// Copies its input, with the help of so many bytes of workspace.
class WastefulCopy : public Plan {
 public:
  WastefulCopy(const TensorType& type, int64_t workspace_bytes)
      : Plan({.outputs = {type}, .key = "copy", .workspace_bytes = workspace_bytes}) {}

  std::unique_ptr<Task> NewTask() const override { return std::make_unique<Copies>(); }

 private:
  class Copies : public Task {
    absl::Status Advance(Stream& stream, std::span<Item> items) override {
      for (Item& item : items) {
        RETURN_IF_ERROR(stream.Allocate(item.plan->summary().workspace_bytes).status());
        stream.Copy(item.inputs[0].data(), item.outputs[0].data(), item.inputs[0].size());
        item.done = true;
      }
      return absl::OkStatus();
    }
  };
};

Program CopyOf(int32_t value, int64_t workspace_bytes) {
  Program program;
  AddInput(program, {value});
  auto plan = std::make_unique<WastefulCopy>(program.slots[0].value->type(), workspace_bytes);
  program.slots.push_back({Role::kFetched, sizeof(value), {}, 0});
  program.steps.push_back({"copy", std::move(plan), {0}, 1});
  return program;
}

class SchedulerTest : public ::testing::Test {
 protected:
  void SetUp() override { Restart(absl::Hours(1)); }

  void TearDown() override {
    scheduler_.reset();
    EXPECT_EQ(device_.memory().used_bytes(), 0);
    EXPECT_EQ(host_.used_bytes(), 0);
  }

  void Restart(absl::Duration time_limit) {
    const LaneEvents events = {.device_lost = [this](auto&, auto&) { lost_.count_down(); }};
    scheduler_ = Must(Scheduler::Start(
        residency_, {{.short_streams = 1, .long_streams = 1, .events = events}, time_limit}));
  }

  std::future<absl::StatusOr<Finished>> Submit(Program program) {
    std::promise<absl::StatusOr<Finished>> promise;
    auto future = promise.get_future();
    last_job_ =
        scheduler_->Submit(std::move(program), [promise = std::move(promise)](auto result) mutable {
          if (!result.ok()) return promise.set_value(result.status());
          const Value& value = *(*result)->slots.back().value;
          const HostTensor tensor = {value.type(), std::string(value.Locate().host)};
          promise.set_value(Finished{tensor.As<int32_t>(), (*result)->steps.back().batch_size});
        });
    return future;
  }

  // Keeps the lane for short work busy until the device is resumed.
  void OccupyLane() {
    device_.Pause();
    Submit(Lookup({1}, {0}));
    device_.AwaitBlocked(1);
  }

  DeferredDevice device_{kDeviceBytes};
  Budget host_{"host memory", 256 << 20};
  Residency residency_{{&device_}, host_};
  std::latch lost_{1};
  std::unique_ptr<Scheduler> scheduler_;
  std::weak_ptr<Job> last_job_;
};

TEST_F(SchedulerTest, SixtyFourWaitingCallsShareOneLaunchAndOneCopyEachWay) {
  OccupyLane();
  std::vector<std::future<absl::StatusOr<Finished>>> calls;
  calls.reserve(64);
  for (int i = 0; i < 64; ++i) calls.push_back(Submit(Lookup({i, -i}, std::vector(i + 1, 1))));
  EXPECT_EQ(scheduler_->lanes(0).waiting(), 64);
  device_.Resume();

  for (int i = 0; i < 64; ++i) {
    const Finished finished = Must(calls[i].get());
    EXPECT_EQ(finished.last_output, std::vector(i + 1, -i));
    EXPECT_EQ(finished.batch_size, 64);
  }
  // One of each was for the call that kept the lane busy.
  EXPECT_EQ(device_.counters().launches, 2);
  EXPECT_EQ(device_.counters().copies_to_device, 2);
  EXPECT_EQ(device_.counters().copies_to_host, 2);
}

TEST_F(SchedulerTest, ACallWithABadIndexOrNoMemoryFailsAlone) {
  OccupyLane();
  device_.FailAllocationsOf(400'000);
  auto bad_index = Submit(Lookup({1}, {5}));
  auto no_memory = Submit(Lookup(std::vector(100'000, 1), {0}));
  auto good = Submit(Lookup({7}, {0}));
  device_.Resume();

  EXPECT_THAT(bad_index.get(), FailsWith(absl::StatusCode::kOutOfRange, "index 5"));
  EXPECT_THAT(no_memory.get(), FailsWith(absl::StatusCode::kResourceExhausted, "injected"));
  EXPECT_THAT(Must(good.get()).last_output, ElementsAre(7));
}

TEST_F(SchedulerTest, ACallWhoseWorkspaceCannotBeHadFailsAlone) {
  OccupyLane();
  device_.FailAllocationsOf(400'000);
  auto before = Submit(CopyOf(1, 100));
  auto greedy = Submit(CopyOf(2, 400'000));
  auto after = Submit(CopyOf(3, 100));
  device_.Resume();

  EXPECT_THAT(greedy.get(), FailsWith(absl::StatusCode::kResourceExhausted, "injected"));
  EXPECT_THAT(Must(before.get()).last_output, ElementsAre(1));
  EXPECT_THAT(Must(after.get()).last_output, ElementsAre(3));
}

TEST_F(SchedulerTest, CancelledWorkIsAnsweredAtOnceAndNeverLaunched) {
  OccupyLane();
  auto call = Submit(EndlessSolve());
  auto waiting = Submit(Lookup({1}, {0}));
  last_job_.lock()->Fail(absl::CancelledError("gone"));
  EXPECT_THAT(waiting.get(), FailsWith(absl::StatusCode::kCancelled, "gone"));
  auto after = Submit(Lookup({2}, {0}));
  device_.Resume();

  EXPECT_EQ(Must(after.get()).batch_size, 1);
  scheduler_.reset();
  EXPECT_THAT(call.get(), FailsWith(absl::StatusCode::kUnavailable, "shutting down"));
}

TEST_F(SchedulerTest, LongWorkSharesItsLaneAndCanBeCancelledBetweenSlices) {
  auto endless = Submit(EndlessSolve());
  const std::weak_ptr<Job> job = last_job_;

  EXPECT_THAT(Must(Submit(Lookup({3}, std::vector(1 << 20, 0))).get()).last_output, Each(3));
  job.lock()->Fail(absl::CancelledError("gone"));
  EXPECT_THAT(endless.get(), FailsWith(absl::StatusCode::kCancelled, "gone"));
}

TEST_F(SchedulerTest, EndlessWorkEndsAtTheTimeLimit) {
  Restart(absl::Milliseconds(20));
  EXPECT_THAT(Submit(EndlessSolve()).get(),
              FailsWith(absl::StatusCode::kDeadlineExceeded, "time limit"));
}

TEST_F(SchedulerTest, AChainNeedsRoomOnlyForWhatIsLiveAtOnce) {
  Program program;
  AddInput(program, std::vector(kDeviceBytes / 4 / 8, 0));
  AddInput(program, {1});
  AddGather(program, "a + i", {0, 1}, Role::kTemporary);
  for (int step = 1; step <= 20; ++step) {
    AddInput(program, {1});
    AddGather(program, "a + i", {2 * step, 2 * step + 1},
              step == 20 ? Role::kFetched : Role::kTemporary);
  }

  EXPECT_THAT(Must(Submit(std::move(program)).get()).last_output, Each(21));
  EXPECT_LT(device_.counters().bytes_to_host, kDeviceBytes / 8 + 4096);
}

TEST_F(SchedulerTest, RefusesWhatCanNeverFit) {
  EXPECT_THAT(Submit(Lookup({1}, std::vector(kDeviceBytes / 4, 0))).get(),
              FailsWith(absl::StatusCode::kResourceExhausted, "a retry cannot help"));
}

TEST_F(SchedulerTest, ALostDeviceFailsTheCallAndIsReported) {
  device_.FailWaits(absl::UnavailableError("fell off the bus"));
  EXPECT_THAT(Submit(Lookup({1}, {0})).get(), FailsWith(absl::StatusCode::kUnavailable, "bus"));
  lost_.wait();
}

}  // namespace
}  // namespace headrace::testing
