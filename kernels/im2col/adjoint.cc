#include "kernels/im2col/adjoint.h"

#include <numeric>
#include <utility>

namespace headrace {
namespace {

// The number in [0, modulus) whose product with `value`, which is coprime to it, leaves 1.
int64_t ModularInverse(int64_t value, int64_t modulus) {
  int64_t factor = 1;
  int64_t next_factor = 0;
  for (int64_t next = modulus; next != 0;) {
    factor = std::exchange(next_factor, factor - value / next * next_factor);
    value = std::exchange(next, value % next);
  }
  return (factor % modulus + modulus) % modulus;
}

}  // namespace

AdjointAxis::AdjointAxis(const WindowAxis& axis, PadMode mode)
    : mode_(mode),
      size_(axis.size),
      kernel_(axis.kernel),
      windows_(axis.windows),
      pad_low_(axis.pad_low),
      end_(axis.padded_size() - axis.pad_low),
      period_(std::max<int64_t>(PadPeriod(mode, axis.size), 1)),
      common_(std::gcd(axis.stride, axis.dilation)),
      stride_(axis.stride / common_.value()),
      dilation_(axis.dilation / common_.value()),
      inverse_(ModularInverse(stride_.value(), dilation_.value())) {
  // How many cells at the near end of the axis `padding` positions may repeat.
  const auto repeated = [&](int padding) {
    if (mode == PadMode::kConstant || padding == 0) return 0;
    return mode == PadMode::kEdge ? 1 : padding + (mode == PadMode::kReflect ? 1 : 0);
  };
  int low = repeated(pad_low_);
  int high = repeated(end_ - size_);
  if (mode == PadMode::kWrap) std::swap(low, high);
  lone_begin_ = std::min(low, size_);
  lone_end_ = std::max(size_ - high, lone_begin_);
}

int64_t AdjointAxis::MostHits() const {
  return std::min(CeilDiv<int64_t>(kernel_, stride_.value()),
                  CeilDiv<int64_t>(windows_, dilation_.value()));
}

int64_t AdjointAxis::MostAliases() const {
  if (lone_end_ - lone_begin_ == size_) return 1;
  if (size_ == 1) return pad_low_ + end_;
  if (mode_ == PadMode::kEdge) return std::max(pad_low_, end_ - size_) + 1;
  return CeilDiv<int64_t>(pad_low_ + end_, period_.value()) * (mode_ == PadMode::kWrap ? 1 : 2);
}

AdjointMap::AdjointMap(const WindowMap& map)
    : axes{{map.axes[0], map.pad_mode}, {map.axes[1], map.pad_mode}, {map.axes[2], map.pad_mode}} {
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    window_stride[a] = map.WindowStride(a);
    tap_stride[a] = map.TapStride(a);
    hit_step[a] = axes[a].window_step() * window_stride[a] - axes[a].tap_step() * tap_stride[a];
  }
}

}  // namespace headrace
