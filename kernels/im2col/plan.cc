#include "kernels/im2col/plan.h"

#include "kernels/im2col/kernels.h"

namespace headrace {
namespace {

class Im2colTask : public Task {
 public:
  explicit Im2colTask(const Im2colKernel& kernel) : kernel_(kernel) {}

  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    absl::InlinedVector<ImageBatch, kMaxBatchItems> batches;
    for (Item& item : items) {
      const TensorType& patches = item.plan->summary().outputs[0];
      if (!std::exchange(item.done, true) && patches.elements() > 0) {
        batches.push_back({item.inputs[0].data(), item.outputs[0].data(), patches.shape()[0]});
      }
    }
    kernel_.batches = batches;
    if (!batches.empty()) stream.Launch(kernel_);
    return absl::OkStatus();
  }

 private:
  Im2colKernel kernel_;
};

class Im2colPlan : public Plan {
 public:
  Im2colPlan(const Im2colKernel& kernel, const TensorType& x, const TensorType& patches)
      : Plan({.outputs = {patches},
              .key = MakeKey("im2col", kernel.map.axes, kernel.map.channels, kernel.map.pad_mode,
                             kernel.map.layout, kernel.map.channels_last, kernel.element_bytes,
                             kernel.pad_bits),
              .work = static_cast<double>(x.bytes() + patches.bytes())}),
        kernel_(kernel) {}

  std::unique_ptr<Task> NewTask() const override { return std::make_unique<Im2colTask>(kernel_); }

 private:
  const Im2colKernel kernel_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Plan>> PlanIm2col(const TensorType& x, const WindowOptions& options,
                                                 const Number& pad_value) {
  if (x.rank() < 3 || x.rank() > 2 + WindowMap::kAxes) {
    return Invalid("x has shape ", ToString(x.shape()), "; expected ",
                   options.channels_last ? "(N, *spatial, C)" : "(N, C, *spatial)",
                   " with one to three spatial axes");
  }
  const Shape& shape = x.shape();
  const int64_t channels = options.channels_last ? shape.back() : shape[1];
  const auto spatial = shape.begin() + (options.channels_last ? 1 : 2);
  ASSIGN_OR_RETURN(const WindowMap map,
                   WindowMap::Make(options, channels, Shape(spatial, spatial + x.rank() - 2)));
  ASSIGN_OR_RETURN(const TensorType patches, TensorType::Make(x.dtype(), map.PatchShape(shape[0])));
  const absl::StatusOr<uint64_t> pad_bits = ElementBits(pad_value, x.dtype());
  RETURN_IF_ERROR(Within("pad_value", pad_bits.status()));
  return std::make_unique<Im2colPlan>(
      Im2colKernel{.map = map, .element_bytes = SizeOf(x.dtype()), .pad_bits = *pad_bits}, x,
      patches);
}

}  // namespace headrace
