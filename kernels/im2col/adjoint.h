// The window map read backwards: which patch cells add up to an image cell, and in what order.
//
// Every col2im kernel adds up each position of the padded image by itself, through its windows in
// row-major order, and then a cell's aliases in their order. So all of them round alike, and as
// torch.nn.functional.fold does on a GPU.
#pragma once

#include <algorithm>
#include <type_traits>

#include "kernels/core/divisor.h"
#include "kernels/core/scalar.h"
#include "kernels/im2col/window_map.h"

namespace headrace {

// What elements of type T are added up in.
template <typename T>
using SumOf = std::conditional_t<sizeof(T) == sizeof(double), double, float>;

// Divisor::Peel, for a number of any size.
HR_PORTABLE inline int PeelWide(const Divisor& divisor, int64_t& n) {
  const int64_t whole = n;
  n = whole <= INT32_MAX ? divisor.Divide(static_cast<int>(whole)) : whole / divisor.value();
  return static_cast<int>(whole - n * divisor.value());
}

// The windows of an axis that cover one position: the first of them, and its tap there.
struct Hits {
  int window = 0;
  int tap = 0;
  int count = 0;
};

// The positions of a padded axis that hold one cell's value: two progressions with one step.
struct Aliases {
  int first;
  int count = 1;
  int step = 1;
  int first_mirrored = 0;
  int count_mirrored = 0;

  HR_PORTABLE int size() const { return count + count_mirrored; }
  HR_PORTABLE int operator[](int i) const {
    return i < count ? first + i * step : first_mirrored + (i - count) * step;
  }
};

class AdjointAxis {
 public:
  // The most cells that an axis may have with its padding.
  static constexpr int64_t kLongest = (int64_t{1} << 30) - 1;

  AdjointAxis(const WindowAxis& axis, PadMode mode);

  // From one hit to the next, the window rises and the tap falls by these.
  int64_t window_step() const { return std::min(dilation_.value(), windows_); }
  int64_t tap_step() const { return std::min(stride_.value(), kernel_); }

  // Bounds on Hits::count and on Aliases::size.
  int64_t MostHits() const;
  int64_t MostAliases() const;

  // Positions run from -pad_low up to this.
  int end() const { return end_; }

  // The cells in [lone_begin, lone_end) have no alias but themselves.
  int lone_begin() const { return lone_begin_; }
  int lone_end() const { return lone_end_; }

  // Solves window * stride + tap * dilation = position + pad_low.
  HR_PORTABLE Hits HitsAt(int position) const {
    int target = position + pad_low_;
    if (common_.Peel(target) != 0) return {};
    const int beyond = target - (kernel_ - 1) * dilation_.value();
    int window = beyond > 0 ? stride_.Divide(beyond - 1) + 1 : 0;
    const int last = std::min(stride_.Divide(target), windows_ - 1);
    if (window > last) return {};
    if (dilation_.value() > 1) {
      int rest = target - window * stride_.value();
      int64_t multiple = int64_t{dilation_.Peel(rest)} * inverse_;
      window += PeelWide(dilation_, multiple);
      if (window > last) return {};
    }
    return {.window = window,
            .tap = dilation_.Divide(target - window * stride_.value()),
            .count = dilation_.Divide(last - window) + 1};
  }

  HR_PORTABLE Aliases AliasesOf(int cell) const {
    if (lone_begin_ <= cell && cell < lone_end_) return {.first = cell};
    if (mode_ == PadMode::kEdge || size_ == 1) {
      const int first = cell == 0 ? -pad_low_ : cell;
      return {.first = first, .count = (cell == size_ - 1 ? end_ : cell + 1) - first};
    }
    Aliases aliases = {.step = period_.value()};
    Repeat(cell, aliases.first, aliases.count);
    if (mode_ == PadMode::kSymmetric ||
        (mode_ == PadMode::kReflect && cell != 0 && cell != size_ - 1)) {
      Repeat(period_.value() - cell - (mode_ == PadMode::kSymmetric ? 1 : 0),
             aliases.first_mirrored, aliases.count_mirrored);
    }
    return aliases;
  }

 private:
  // Finds the positions that lie whole periods away from `position`.
  HR_PORTABLE void Repeat(int position, int& first, int& count) const {
    int shifted = position + pad_low_;
    first = period_.Peel(shifted) - pad_low_;
    count = first < end_ ? period_.Divide(end_ - 1 - first) + 1 : 0;
  }

  PadMode mode_;
  int size_;
  int kernel_;
  int windows_;
  int pad_low_;
  int end_;  // Of the padded axis.
  int lone_begin_;
  int lone_end_;
  Divisor period_;
  Divisor common_;  // The factor that stride and dilation share; the next two are without it.
  Divisor stride_;
  Divisor dilation_;
  int inverse_;  // Of stride_, modulo dilation_.
};

struct AdjointMap {
  explicit AdjointMap(const WindowMap& map);

  // The offset of the first hit in a channel's patch cells, as far as `axis` decides it.
  HR_PORTABLE int64_t Offset(int axis, const Hits& hits) const {
    return hits.window * window_stride[axis] + hits.tap * tap_stride[axis];
  }

  // Calls `visit(offset, count)` for each alias of `cell` on `axis` that some window covers.
  template <typename Visit>
  HR_PORTABLE void ForEachAlias(int axis, int cell, Visit visit) const {
    const Aliases aliases = axes[axis].AliasesOf(cell);
    for (int i = 0; i < aliases.size(); ++i) {
      const Hits hits = axes[axis].HitsAt(aliases[i]);
      if (hits.count > 0) visit(Offset(axis, hits), hits.count);
    }
  }

  // Calls `visit(offset)` for each hit of an alias.
  template <typename Visit>
  HR_PORTABLE void ForEachHit(int axis, int64_t first, int count, Visit visit) const {
    for (int i = 0; i < count; ++i) visit(first + i * hit_step[axis]);
  }

  // The sum for the image cell (z, y, x). `read` is given offsets in a channel's patch cells.
  template <typename Read>
  HR_PORTABLE auto SumCell(int z, int y, int x, Read read) const {
    using Sum = decltype(read(int64_t{}));
    Sum total = {};
    ForEachAlias(0, z, [&](int64_t first_z, int count_z) {
      ForEachAlias(1, y, [&](int64_t first_y, int count_y) {
        ForEachAlias(2, x, [&](int64_t first_x, int count_x) {
          Sum sum = {};
          ForEachHit(0, first_z + first_y + first_x, count_z, [&](int64_t plane) {
            ForEachHit(1, plane, count_y, [&](int64_t line) {
              ForEachHit(2, line, count_x, [&](int64_t at) { sum += read(at); });
            });
          });
          total += sum;
        });
      });
    });
    return total;
  }

  AdjointAxis axes[WindowMap::kAxes];
  int64_t window_stride[WindowMap::kAxes];
  int64_t tap_stride[WindowMap::kAxes];
  int64_t hit_step[WindowMap::kAxes];
};

}  // namespace headrace
