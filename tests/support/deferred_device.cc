#include "tests/support/deferred_device.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/device.h"

namespace headrace::testing {
namespace {

constexpr int kPoison = 0xff;  // A NaN, or -1.

Buffer AllocatePoisoned(int64_t bytes) {
  const Buffer buffer = AllocateHostMemory(bytes);
  std::memset(buffer.data(), kPoison, bytes);
  const auto poison = [buffer](std::byte* data) { std::memset(data, kPoison, buffer.size()); };
  return {{buffer.data(), poison}, bytes};
}

}  // namespace

class DeferredDevice::DeferredStream : public cpu::CpuStream {
 public:
  explicit DeferredStream(DeferredDevice& device) : CpuStream(device), owner_(device) {}

  absl::Status Run(absl::AnyInvocable<void()> work) override {
    queue_.push_back(std::move(work));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Buffer> EnqueueAllocation(int64_t bytes) override {
    if (bytes == owner_.failing_bytes_) return Shortage("injected: out of memory");
    owner_.CountBytes(bytes);
    const auto uncount = [&owner = owner_, bytes](void*) { owner.CountBytes(-bytes); };
    return AllocatePoisoned(bytes).With(std::shared_ptr<void>(nullptr, uncount));
  }

  absl::Status Synchronize() override {
    auto queue = std::exchange(queue_, {});
    RETURN_IF_ERROR(owner_.PassGate());
    for (auto& work : queue) work();
    return absl::OkStatus();
  }

  DeferredDevice& owner_;
  std::vector<absl::AnyInvocable<void()>> queue_;
};

DeferredDevice::DeferredDevice(int64_t memory_bytes)
    : Device({.name = "deferred", .model = "test", .slice_work = 32 << 20},
             std::make_shared<Budget>("memory on the test device", memory_bytes),
             AllocatePoisoned) {
  cpu::AddKernels(registry());
}

absl::StatusOr<std::unique_ptr<Stream>> DeferredDevice::NewStream(Priority /*priority*/) {
  return std::make_unique<DeferredStream>(*this);
}

void DeferredDevice::Pause() {
  const absl::MutexLock lock(&mutex_);
  paused_ = true;
}

void DeferredDevice::Resume() {
  const absl::MutexLock lock(&mutex_);
  paused_ = false;
  changed_.SignalAll();
}

void DeferredDevice::AwaitBlocked(int streams) {
  const absl::MutexLock lock(&mutex_);
  while (blocked_ < streams) changed_.Wait(&mutex_);
}

void DeferredDevice::FailWaits(const absl::Status& status) {
  const absl::MutexLock lock(&mutex_);
  failure_ = status;
}

int64_t DeferredDevice::TakePeakBytes() {
  const absl::MutexLock lock(&mutex_);
  added_bytes_ = 0;
  return std::exchange(peak_bytes_, 0);
}

void DeferredDevice::CountBytes(int64_t change) {
  const absl::MutexLock lock(&mutex_);
  added_bytes_ += change;
  peak_bytes_ = std::max(peak_bytes_, added_bytes_);
}

absl::Status DeferredDevice::PassGate() {
  const absl::MutexLock lock(&mutex_);
  ++blocked_;
  changed_.SignalAll();
  while (paused_) changed_.Wait(&mutex_);
  --blocked_;
  return failure_;
}

}  // namespace headrace::testing
