#include "kernels/im2col/window_map.h"

#include <algorithm>

#include "kernels/backend/plan.h"

namespace headrace {
namespace {

absl::Status CheckRange(absl::string_view field, int64_t value, int64_t least) {
  if (least <= value && value <= kLargestOption) return absl::OkStatus();
  return Invalid(field, " is ", value, "; expected ", least, " to ", kLargestOption);
}

// Completes `axis` with its padding and its number of windows.
absl::Status PlaceWindows(WindowAxis& axis, Padding padding, bool same_padding) {
  RETURN_IF_ERROR(CheckRange("kernel", axis.kernel, 1));
  RETURN_IF_ERROR(CheckRange("stride", axis.stride, 1));
  RETURN_IF_ERROR(CheckRange("dilation", axis.dilation, 1));
  RETURN_IF_ERROR(CheckRange("padding", padding.low, 0));
  RETURN_IF_ERROR(CheckRange("padding", padding.high, 0));
  if (same_padding && axis.size > 0) {
    const int64_t total =
        std::max<int64_t>(axis.Span(CeilDiv(axis.size, axis.stride)) - axis.size, 0);
    padding = {.low = total / 2, .high = total - total / 2};
  }
  const int64_t padded = axis.size + padding.low + padding.high;
  if (axis.Span(1) > padded) {
    return Invalid("kernel ", axis.kernel, " with dilation ", axis.dilation, " spans ",
                   axis.Span(1), " cells, but the image has ", padded, " with its padding");
  }
  axis.pad_low = padding.low;
  axis.windows = (padded - axis.Span(1)) / axis.stride + 1;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WindowMap> WindowMap::Make(const WindowOptions& options, int64_t channels,
                                          const Shape& size) {
  const int rank = static_cast<int>(size.size());
  if (options.kernel.empty()) return Invalid("kernel is missing; give one size, or one per axis");
  if (options.same_padding && !options.padding.empty()) {
    return Invalid("padding and same_padding are both set; give one of them");
  }
  ASSIGN_OR_RETURN(const auto kernel, ForEachAxis("kernel", options.kernel, rank, 1));
  ASSIGN_OR_RETURN(const auto stride, ForEachAxis("stride", options.stride, rank, 1));
  ASSIGN_OR_RETURN(const auto dilation, ForEachAxis("dilation", options.dilation, rank, 1));
  ASSIGN_OR_RETURN(const auto padding, ForEachAxis("padding", options.padding, rank, {}));

  WindowMap map = {.channels = channels,
                   .pad_mode = options.pad_mode,
                   .layout = options.layout,
                   .channels_last = options.channels_last};
  Shape factors = {channels};
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = map.axes[kAxes - rank + i];
    axis = {.size = size[i], .kernel = kernel[i], .stride = stride[i], .dilation = dilation[i]};
    absl::Status placed = PlaceWindows(axis, padding[i], options.same_padding);
    if (placed.ok() && axis.size == 0 && options.pad_mode != PadMode::kConstant) {
      placed = Invalid("the image is empty, so only pad_mode constant can pad it");
    }
    if (!placed.ok()) return Within(absl::StrCat("spatial axis ", i), placed);
    factors.insert(factors.end(), {axis.kernel, axis.windows});
  }
  if (!CountElements(factors).ok()) {
    return Invalid("the patches of one image would pass the limit of ", kMaxElements, " elements");
  }
  return map;
}

Shape WindowMap::PatchShape(int64_t images) const {
  if (layout == PatchLayout::kColumns) return {images, channels * taps(), windows()};
  return {images, windows(), channels * taps()};
}

std::string WindowMap::Key() const {
  return MakeKey("", axes, channels, pad_mode, layout, channels_last);
}

int64_t WindowMap::Inside(int axis, int64_t WindowAxis::* count) const {
  int64_t product = 1;
  while (++axis < kAxes) product *= axes[axis].*count;
  return product;
}

}  // namespace headrace
