#include "kernels/solve/apply_task.h"

namespace headrace {
namespace {

class ApplyTask : public Task {
 public:
  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    if (items[0].outputs[0].size() > 0) {
      RETURN_IF_ERROR(batch_.SetUp(stream, items));
      if (!batch_.ready()) return absl::OkStatus();
      RETURN_IF_ERROR(Multiply(stream, items));
    }
    for (Item& item : items) item.done = true;
    return absl::OkStatus();
  }

 private:
  absl::Status Multiply(Stream& stream, std::span<Item> items) {
    const SolvePlan& plan = batch_.plan();
    const DType dtype = plan.dtype();
    RETURN_IF_ERROR(batch_.a().CheckRange(dtype, /*sweeping=*/false));
    if (batch_.WorksInPlace()) {
      batch_.a().Apply(stream, batch_.systems(), dtype,
                       items[0].inputs[plan.arguments().b.input].data(),
                       items[0].outputs[0].data());
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Buffer x, batch_.AllocateVector(stream, dtype));
    ASSIGN_OR_RETURN(const Buffer y, batch_.AllocateVector(stream, dtype));
    RETURN_IF_ERROR(batch_.Load(stream, dtype, x.data(), nullptr));
    batch_.a().Apply(stream, batch_.systems(), dtype, x.data(), y.data());
    return batch_.Store(stream, dtype, y.data(), /*scaled=*/false, [](size_t) { return true; });
  }

  SystemBatch batch_;  // Keeps the operator until its work is over.
};

}  // namespace

std::unique_ptr<Task> NewApplyTask() { return std::make_unique<ApplyTask>(); }

}  // namespace headrace
