// Sends arbitrary bytes to Run, which decodes, plans and computes every operation, on the CPU.
#include <cstdlib>
#include <future>

#include "kernels/cpu/device.h"
#include "server/ops/compute.h"
#include "server/ops/methods.h"

namespace headrace {
namespace {

class OneCall : public Call {
 public:
  const Caller& caller() const override { return caller_; }
  bool has_thread_to_itself() const override { return true; }
  void Read(absl::AnyInvocable<void(std::optional<absl::Cord>)>) override { std::abort(); }
  void Write(const absl::Cord&, absl::AnyInvocable<void(bool)>) override { std::abort(); }
  absl::Status cancellation() const override { return absl::OkStatus(); }
  void OnCancel(absl::AnyInvocable<void(absl::Status)>) override {}
  void Finish(absl::StatusOr<absl::Cord> last, Admission) override {
    answer.set_value(last.status());
  }

  std::promise<absl::Status> answer;

 private:
  Caller caller_ = {};
};

// Little memory and little time, so that large work is refused or cut short.
struct SmallServer {
  google::protobuf::LogSilencer quiet;
  std::shared_ptr<Budget> memory = std::make_shared<Budget>("memory", 8 << 20);
  std::unique_ptr<Device> device = cpu::OpenDevice(memory);
  Residency residency{{device.get()}, *memory};
  IncomingTensors incoming{residency};
  Store store{absl::ZeroDuration()};
  Metrics metrics{"fuzz", OperationLabels()};
  std::unique_ptr<Scheduler> scheduler =
      *Scheduler::Start(residency, {.time_limit = absl::Milliseconds(10)});
  Services services{"fuzz", residency, incoming, store, *scheduler, metrics};
};

}  // namespace
}  // namespace headrace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto& server = *new headrace::SmallServer;
  const auto call = std::make_shared<headrace::OneCall>();
  std::future<absl::Status> answer = call->answer.get_future();
  absl::Status status =
      headrace::Run(server.services, call, absl::Cord({reinterpret_cast<const char*>(data), size}));
  if (status.ok()) status = answer.get();
  if (absl::IsInternal(status) || absl::IsUnavailable(status)) std::abort();
  server.store.Expire();
  return 0;
}
