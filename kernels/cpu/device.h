// The CPU back end.
#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"
#include "kernels/backend/stream.h"

namespace headrace::cpu {

std::unique_ptr<Device> OpenDevice(std::shared_ptr<Budget> memory, std::string name = "cpu");

// The rest is for tests, which build a device that behaves more like a GPU from these parts.

// Adds every kernel. They run only on a cpu::CpuStream.
void AddKernels(Registry& registry);

class CpuStream : public Stream {
 public:
  explicit CpuStream(Device& device) : Stream(device) {}

  // Does `work` at once, on this thread and as many more as it asks for.
  virtual absl::Status Run(absl::AnyInvocable<void()> work);

 protected:
  absl::StatusOr<Buffer> EnqueueAllocation(int64_t bytes) override;
  absl::Status EnqueueCopy(const void* from, void* to, int64_t bytes) override;
  absl::Status EnqueueZero(void* to, int64_t bytes) override;
  absl::Status Synchronize() override { return absl::OkStatus(); }
};

// For launchers. `work` must own copies of whatever Launch was given.
inline absl::Status Run(Stream& stream, absl::AnyInvocable<void()> work) {
  return static_cast<CpuStream&>(stream).Run(std::move(work));
}

}  // namespace headrace::cpu
