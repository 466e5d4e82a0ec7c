#include "tests/support/back_ends.h"

#include <algorithm>
#include <future>
#include <map>

#include "kernels/cpu/device.h"
#include "kernels/cuda/device.h"
#include "tests/support/deferred_device.h"
#include "tests/support/gpu.h"

namespace headrace::testing {
namespace {

// Null for "cuda" where there is no GPU.
std::unique_ptr<Device> Open(const std::string& name) {
  if (name == "cpu") {
    return cpu::OpenDevice(std::make_shared<Budget>("host memory", int64_t{16} << 30));
  }
  if (name == "deferred") return std::make_unique<DeferredDevice>();
  return Must(cuda::CountDevices()) == 0 ? nullptr : Must(cuda::OpenDevice(0, std::nullopt));
}

// Closes the devices before the CUDA runtime shuts down.
class OpenDevices : public ::testing::Environment {
 public:
  Device* Get(const std::string& name) {
    if (!devices_.contains(name)) devices_[name] = Open(name);
    return devices_[name].get();
  }
  void TearDown() override { devices_.clear(); }

 private:
  std::map<std::string, std::unique_ptr<Device>> devices_;
};

auto* const kOpenDevices =
    static_cast<OpenDevices*>(::testing::AddGlobalTestEnvironment(new OpenDevices));

Item Bind(Stream& stream, const Problem& problem) {
  std::promise<absl::Status> prepared;
  problem.plan->Prepare(stream.device(), {},
                        [&](const absl::Status& status) { prepared.set_value(status); });
  if (const absl::Status status = prepared.get_future().get(); !status.ok()) {
    throw std::runtime_error(status.ToString());
  }
  // Each tensor has an allocation of its own, so that a memory checker sees its ends.
  Item item = {.plan = problem.plan.get()};
  for (const HostTensor& input : problem.inputs) {
    item.inputs.push_back(Must(stream.Allocate(input.type.bytes())));
    stream.Write(absl::Cord(input.bytes), item.inputs.back().data());
  }
  for (const TensorType& type : problem.plan->summary().outputs) {
    item.outputs.push_back(Must(stream.Allocate(type.bytes())));
    stream.Write(absl::Cord(std::string(type.bytes(), '\xff')), item.outputs.back().data());
  }
  return item;
}

}  // namespace

std::vector<absl::StatusOr<Answer>> RunBatch(Device& device, std::span<const Problem> problems) {
  const std::unique_ptr<Stream> stream = Must(device.NewStream(Priority::kLow));
  std::vector<Item> items;
  for (const Problem& problem : problems) {
    EXPECT_EQ(problem.plan->summary().key, problems[0].plan->summary().key);
    items.push_back(Bind(*stream, problem));
  }
  const std::unique_ptr<Task> task = problems[0].plan->NewTask();
  absl::Status status;
  while (status.ok() && !std::ranges::all_of(items, &Item::done)) {
    status = task->Advance(*stream, items);
    status.Update(stream->Wait());
  }

  std::vector<absl::StatusOr<Answer>> answers;
  for (Item& item : items) {
    item.status.Update(status);
    if (!item.status.ok()) {
      answers.emplace_back(item.status);
      continue;
    }
    Answer answer = {.report = item.report};
    for (size_t i = 0; i < item.outputs.size(); ++i) {
      const std::vector<char> bytes =
          Must(stream->Read<char>(item.outputs[i], item.outputs[i].size()));
      answer.outputs.push_back({item.plan->summary().outputs[i], {bytes.begin(), bytes.end()}});
    }
    answers.emplace_back(std::move(answer));
  }
  return answers;
}

void BackEndTest::SetUp() {
  device_ = kOpenDevices->Get(GetParam());
  if (device_ != nullptr) return;
  ASSERT_FALSE(GpuIsRequired()) << "HEADRACE_REQUIRE_GPU is set, but there is no GPU";
  GTEST_SKIP() << "no GPU";
}

}  // namespace headrace::testing
