#include "kernels/cpu/device.h"

#include <cstring>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

namespace headrace::cpu {
namespace {

constexpr int64_t kCopyGrainBytes = 1 << 20;

class CpuDevice : public Device {
 public:
  CpuDevice(std::shared_ptr<Budget> memory, std::string name)
      : Device({.name = std::move(name),
                .model = absl::StrCat(Threads(), " threads"),
                .shares_host_memory = true,
                .slice_work = int64_t{Threads()} * (16 << 20)},
               std::move(memory), AllocateHostMemory) {
    AddKernels(registry());
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream(Priority /*priority*/) override {
    return std::make_unique<CpuStream>(*this);
  }
};

}  // namespace

std::unique_ptr<Device> OpenDevice(std::shared_ptr<Budget> memory, std::string name) {
  return std::make_unique<CpuDevice>(std::move(memory), std::move(name));
}

void AddKernels(Registry& registry) {
  AddIm2col(registry);
  AddGather(registry);
  AddSolve(registry);
  AddGrid(registry);
}

absl::Status CpuStream::Run(absl::AnyInvocable<void()> work) {
  work();
  return absl::OkStatus();
}

absl::StatusOr<Buffer> CpuStream::EnqueueAllocation(int64_t bytes) {
  Buffer buffer = AllocateHostMemory(bytes);
  if (buffer.data() != nullptr) return buffer;
  return Shortage(absl::StrCat("the host could not allocate ", FormatBytes(bytes)));
}

absl::Status CpuStream::EnqueueCopy(const void* from, void* to, int64_t bytes) {
  return Run([=] {
    ParallelFor(bytes, kCopyGrainBytes, [=](int64_t begin, int64_t end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  });
}

absl::Status CpuStream::EnqueueZero(void* to, int64_t bytes) {
  return Run([=] {
    ParallelFor(bytes, kCopyGrainBytes, [=](int64_t begin, int64_t end) {
      std::memset(static_cast<char*>(to) + begin, 0, end - begin);
    });
  });
}

}  // namespace headrace::cpu
