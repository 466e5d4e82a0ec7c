#include "kernels/im2col/plan.h"

#include <cmath>

#include "kernels/im2col/adjoint.h"
#include "kernels/im2col/kernels.h"

namespace headrace {
namespace {

// One thread adds up each image cell, so this bounds how long a launch can take.
constexpr int64_t kMostTerms = int64_t{1} << 22;

// Repeated padding is visited whether or not a window covers it. These keep that in proportion.
constexpr int64_t kFreePositions = 1 << 16;
constexpr int64_t kPositionsPerCell = 64;

// Gives each launch as many whole items as fill a slice, or a part of one item that overfills it.
template <typename Kernel>
class WindowTask : public Task {
 public:
  explicit WindowTask(const Kernel& kernel) : kernel_(kernel) {}

  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    const auto slice = static_cast<double>(stream.device().description().slice_work);
    ImageBatches& batches = kernel_.batches;
    batches.count = 0;
    double work = 0;
    for (size_t i = 0; i < items.size(); ++i) {
      Item& item = items[i];
      const Plan::Summary& summary = item.plan->summary();
      if (summary.outputs[0].elements() == 0) item.done = true;
      if (item.done) continue;
      work += summary.work;
      if (batches.count > 0 && work > slice) break;
      batches.rows[batches.count++] = {item.inputs[0].data(), item.outputs[0].data(),
                                       summary.outputs[0].shape()[0]};
      batches.parts = static_cast<int64_t>(std::ceil(summary.work / slice));
      batches.part = std::exchange(last_item_, i) == i ? batches.part + 1 : 0;
      item.done = batches.part + 1 == batches.parts;
    }
    if (batches.count > 0) stream.Launch(kernel_);
    return absl::OkStatus();
  }

 private:
  Kernel kernel_;
  size_t last_item_ = SIZE_MAX;
};

template <typename Kernel>
class WindowPlan : public Plan {
 public:
  WindowPlan(const Kernel& kernel, Summary summary) : Plan(std::move(summary)), kernel_(kernel) {}

  std::unique_ptr<Task> NewTask() const override {
    return std::make_unique<WindowTask<Kernel>>(kernel_);
  }

 private:
  const Kernel kernel_;
};

// The channels that `patches` would have if they were of windows of `map`, which has one.
absl::StatusOr<int64_t> CountChannels(const TensorType& patches, const WindowMap& map) {
  const bool columns = map.layout == PatchLayout::kColumns;
  const Shape& shape = patches.shape();
  if (patches.rank() == 3 && shape[columns ? 2 : 1] == map.windows()) {
    const int64_t cells = shape[columns ? 1 : 2];
    if (cells % map.taps() == 0) return cells / map.taps();
  }
  return Invalid("patches has shape ", ToString(shape), "; expected ",
                 columns ? absl::StrCat("(N, C*", map.taps(), ", ", map.windows(), ")")
                         : absl::StrCat("(N, ", map.windows(), ", C*", map.taps(), ")"),
                 " for this size and these windows");
}

// How many positions of one channel col2im visits: its cells, and all padding that repeats them.
double CountPositions(const WindowMap& map) {
  double positions = 1;
  for (const WindowAxis& axis : map.axes) {
    positions *= map.pad_mode == PadMode::kConstant ? axis.size : axis.padded_size();
  }
  return positions;
}

absl::Status CheckAdjointLimits(const WindowMap& map) {
  if (map.channels > kLargestOption) {
    return Invalid("patches has ", map.channels, " channels; expected at most ", kLargestOption);
  }
  double terms = 1;
  for (const WindowAxis& axis : map.axes) {
    const int64_t padded = axis.padded_size();
    if (padded > AdjointAxis::kLongest) {
      return Invalid("size and padding make an axis of ", padded, " cells; expected at most ",
                     AdjointAxis::kLongest);
    }
    const AdjointAxis adjoint(axis, map.pad_mode);
    terms *= static_cast<double>(adjoint.MostAliases() * adjoint.MostHits());
  }
  const int64_t most =
      kFreePositions + kPositionsPerCell * (map.cells() + map.taps() * map.windows());
  if (CountPositions(map) > static_cast<double>(most)) {
    return Invalid("padding makes an image of ", CountPositions(map),
                   " cells, nearly all outside the windows; with this pad_mode expected at most ",
                   most);
  }
  if (terms <= kMostTerms) return absl::OkStatus();
  return Invalid("with this padding and pad_mode, one image cell may be the sum of ", terms,
                 " patch cells; expected at most ", kMostTerms);
}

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
  return std::make_unique<WindowPlan<Im2colKernel>>(
      Im2colKernel{.map = map, .element_bytes = SizeOf(x.dtype()), .pad_bits = *pad_bits},
      Plan::Summary{.outputs = {patches},
                    .key = MakeKey("im2col", SizeOf(x.dtype()), *pad_bits) + map.Key(),
                    .work = static_cast<double>(x.bytes() + patches.bytes())});
}

absl::StatusOr<std::unique_ptr<Plan>> PlanCol2im(const TensorType& patches, const Shape& size,
                                                 const WindowOptions& options) {
  const DType dtype = patches.dtype();
  if (!IsFloat(dtype) || dtype == DType::kBfloat16) {
    return Invalid("patches has dtype ", Name(dtype), "; expected float16, float32 or float64");
  }
  if (size.empty() || size.size() > WindowMap::kAxes) {
    return Invalid("size has ", size.size(), " entries; expected 1 to 3, one per spatial axis");
  }
  RETURN_IF_ERROR(Within("size", CountElements(size).status()));
  ASSIGN_OR_RETURN(WindowMap map, WindowMap::Make(options, 1, size));
  ASSIGN_OR_RETURN(map.channels, CountChannels(patches, map));
  RETURN_IF_ERROR(CheckAdjointLimits(map));

  Shape shape = size;
  shape.insert(options.channels_last ? shape.end() : shape.begin(), map.channels);
  shape.insert(shape.begin(), patches.shape()[0]);
  ASSIGN_OR_RETURN(const TensorType images, TensorType::Make(dtype, shape));
  const double visited = CountPositions(map) * map.channels * patches.shape()[0];
  const double scratch =
      map.pad_mode == PadMode::kConstant
          ? 0
          : std::min<double>(visited * std::max(SizeOf(dtype), 4), Col2imKernel::kMostScratchBytes);
  return std::make_unique<WindowPlan<Col2imKernel>>(
      Col2imKernel{.map = map, .dtype = dtype},
      Plan::Summary{.outputs = {images},
                    .key = MakeKey("col2im", dtype) + map.Key(),
                    .workspace_bytes = static_cast<int64_t>(scratch),
                    .work = patches.bytes() + visited * SizeOf(dtype)});
}

}  // namespace headrace
