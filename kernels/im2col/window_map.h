// Which image cell each patch cell holds: the geometry that every im2col kernel shares.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "kernels/core/per_axis.h"
#include "kernels/core/tensor_type.h"

namespace headrace {

// Keeps every product of two options, and every position, within int64_t.
inline constexpr int64_t kLargestOption = (int64_t{1} << 31) - 1;

// Numbered as on the wire.
enum class PatchLayout : uint8_t { kColumns = 1, kRows, kRowsChannelsLast };
enum class PadMode : uint8_t { kConstant = 1, kEdge, kReflect, kSymmetric, kWrap };

struct Padding {
  int64_t low = 0;
  int64_t high = 0;
};

// As the caller gave them; see Window in im2col.proto.
struct WindowOptions {
  PerAxis<int64_t> kernel;
  PerAxis<int64_t> stride;
  PerAxis<int64_t> dilation;
  PerAxis<Padding> padding;
  bool same_padding = false;
  PadMode pad_mode = PadMode::kConstant;
  PatchLayout layout = PatchLayout::kColumns;
  bool channels_last = false;
};

struct WindowAxis {
  int64_t size = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_low = 0;
  int64_t windows = 1;

  // Where a tap of a window falls. Outside [0, size) is padding.
  HR_PORTABLE int64_t Position(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - pad_low;
  }

  // How many positions lie from the first tap to the last of `count` consecutive windows.
  HR_PORTABLE int64_t Span(int64_t count) const {
    return (count - 1) * stride + (kernel - 1) * dilation + 1;
  }

  // How many positions past the image the last window reaches. Negative if it stops short.
  HR_PORTABLE int64_t pad_high() const { return Span(windows) - pad_low - size; }

  int64_t padded_size() const { return pad_low + size + std::max<int64_t>(pad_high(), 0); }
};

// Stands for the constant that PadMode::kConstant pads with.
inline constexpr int kPadCell = -1;

// After how many positions wrapped or mirrored padding repeats.
template <typename Int>
HR_PORTABLE Int PadPeriod(PadMode mode, Int size) {
  return mode == PadMode::kWrap ? size : mode == PadMode::kSymmetric ? 2 * size : 2 * size - 2;
}

// The cell of an axis of `size` whose value `position` holds, or kPadCell.
template <typename Int>
HR_PORTABLE Int SourceCell(PadMode mode, Int position, Int size) {
  if (0 <= position && position < size) return position;
  if (mode == PadMode::kConstant) return kPadCell;
  if (mode == PadMode::kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const Int period = PadPeriod(mode, size);
  Int phase = position < 0 ? position + period : position;
  if (phase < 0 || phase >= period) phase = (phase % period + period) % period;
  return phase < size ? phase : period - phase - (mode == PadMode::kSymmetric ? 1 : 0);
}

// The geometry of one image and its patches. Images with fewer than three spatial axes get
// leading axes of size 1.
struct WindowMap {
  static constexpr int kAxes = 3;

  // Checks `options` against an image with `channels` and the spatial shape `size`.
  static absl::StatusOr<WindowMap> Make(const WindowOptions& options, int64_t channels,
                                        const Shape& size);

  WindowAxis axes[kAxes];
  int64_t channels = 1;
  PadMode pad_mode = PadMode::kConstant;
  PatchLayout layout = PatchLayout::kColumns;
  bool channels_last = false;

  HR_PORTABLE int64_t cells() const { return axes[0].size * axes[1].size * axes[2].size; }
  HR_PORTABLE int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  HR_PORTABLE int64_t windows() const {
    return axes[0].windows * axes[1].windows * axes[2].windows;
  }
  HR_PORTABLE int64_t image_elements() const { return channels * cells(); }
  HR_PORTABLE int64_t patch_elements() const { return channels * taps() * windows(); }

  // `cell`, `tap` and `window` are row-major over the spatial axes.
  HR_PORTABLE int64_t ImageOffset(int64_t channel, int64_t cell) const {
    return channels_last ? cell * channels + channel : channel * cells() + cell;
  }
  HR_PORTABLE int64_t PatchOffset(int64_t channel, int64_t tap, int64_t window) const {
    if (layout == PatchLayout::kColumns) return (channel * taps() + tap) * windows() + window;
    if (layout == PatchLayout::kRows) return (window * channels + channel) * taps() + tap;
    return (window * taps() + tap) * channels + channel;
  }

  // How far apart neighbours along a spatial axis lie: cells in an image, the others in patches.
  int64_t CellStride(int axis) const { return ImageOffset(0, Inside(axis, &WindowAxis::size)); }
  int64_t TapStride(int axis) const { return PatchOffset(0, Inside(axis, &WindowAxis::kernel), 0); }
  int64_t WindowStride(int axis) const {
    return PatchOffset(0, 0, Inside(axis, &WindowAxis::windows));
  }

  Shape PatchShape(int64_t images) const;

  // Equal for equal maps.
  std::string Key() const;

 private:
  // The product of `count` over the axes after `axis`.
  int64_t Inside(int axis, int64_t WindowAxis::* count) const;
};

}  // namespace headrace
