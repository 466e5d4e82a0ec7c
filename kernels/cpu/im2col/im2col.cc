// im2col as strided copies.
//
// A piece of work is a rectangle of windows, in some channels, whose patch cells stay in the cache.
// For each line of taps, the windows that miss the padding are one copy of four nested loops.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/im2col/col2im.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cpu {
namespace {

constexpr int64_t kPieceBytes = 64 << 10;

struct Loop {
  int64_t count;
  int64_t from_step;
  int64_t to_step;
};

// Copies from kBytes to twice as many, as two moves that may overlap.
template <size_t kBytes>
void CopyShort(const void* from, void* to, size_t bytes) {
  const size_t tail = bytes - kBytes;
  std::memcpy(to, from, kBytes);
  std::memcpy(static_cast<char*>(to) + tail, static_cast<const char*>(from) + tail, kBytes);
}

// The loops come innermost first, and the first one writes neighbouring elements.
template <typename T>
void CopyBlock(const T* from, T* to, std::array<Loop, 4> loops) {
  Loop inner = loops[0];
  if (loops[1].from_step == inner.count * inner.from_step && loops[1].to_step == inner.count) {
    inner.count *= std::exchange(loops[1].count, 1);
  }
  if (loops[1].count < 4 && loops[1].count < loops[2].count) std::swap(loops[1], loops[2]);
  const auto for_each_run = [from, to, a = loops[3], b = loops[2], c = loops[1]](auto copy) {
    for (int64_t i = 0; i < a.count; ++i) {
      for (int64_t j = 0; j < b.count; ++j) {
        const T* source = from + i * a.from_step + j * b.from_step;
        T* target = to + i * a.to_step + j * b.to_step;
        for (int64_t k = 0; k < c.count; ++k) {
          copy(source + k * c.from_step, target + k * c.to_step);
        }
      }
    }
  };
  const auto strided = [&](auto step) {
    for_each_run([step, count = inner.count](const T* __restrict source, T* __restrict target) {
      for (int64_t i = 0; i < count; ++i) target[i] = source[i * step];
    });
  };
  if (inner.from_step == 0) return strided(std::integral_constant<int64_t, 0>());
  if (inner.from_step == 2) return strided(std::integral_constant<int64_t, 2>());
  if (inner.from_step != 1) return strided(inner.from_step);

  const size_t bytes = inner.count * sizeof(T);
  if (bytes > 64 || bytes < 2) {
    return for_each_run([=](const T* source, T* target) { std::memcpy(target, source, bytes); });
  }
  if (bytes > 32) return for_each_run([=](const T* s, T* t) { CopyShort<32>(s, t, bytes); });
  if (bytes > 16) return for_each_run([=](const T* s, T* t) { CopyShort<16>(s, t, bytes); });
  if (bytes > 8) return for_each_run([=](const T* s, T* t) { CopyShort<8>(s, t, bytes); });
  if (bytes > 4) return for_each_run([=](const T* s, T* t) { CopyShort<4>(s, t, bytes); });
  for_each_run([=](const T* s, T* t) { CopyShort<2>(s, t, bytes); });
}

using Range = ImageBatches::Range;

// The part of `windows` that touches no padding.
Range Inside(const WindowAxis& axis, Range windows) {
  const int64_t begin = std::clamp(CeilDiv(axis.pad_low, axis.stride), windows.begin, windows.end);
  const int64_t end = axis.windows - CeilDiv(std::max<int64_t>(axis.pad_high(), 0), axis.stride);
  return {begin, std::clamp(end, begin, windows.end)};
}

// Calls `visit` with each of `windows` that is not `inside`.
void ForEachOutside(Range windows, Range inside, auto visit) {
  for (int64_t window = windows.begin; window < inside.begin; ++window) visit(window);
  for (int64_t window = inside.end; window < windows.end; ++window) visit(window);
}

template <typename T>
class Unfolder {
 public:
  Unfolder(const WindowMap& map, T pad) : map_(map), pad_(pad) {
    // In columns each tap's cells lie apart, so only one tap's need to stay in the cache.
    const bool columns = map.layout == PatchLayout::kColumns;
    int64_t room = kPieceBytes / sizeof(T) / (columns ? x_.kernel : map.taps());
    const auto take = [&](int64_t whole, int64_t least) {
      const int64_t count = std::min(whole, std::max(room, least));
      room /= count;
      return count;
    };
    if (!columns) piece_channels_ = take(map.channels, 1);
    if (columns && map.channels_last) {
      piece_channels_ = take(std::min<int64_t>(map.channels, 16), 16);
    }
    piece_width_ = take(x_.windows, 8);
    piece_height_ = take(y_.windows, 1);
    if (columns && !map.channels_last) piece_channels_ = take(map.channels, 1);
  }

  void Unfold(const ImageBatches& batches, const ImageBatch& batch) const {
    const int64_t across = CeilDiv(x_.windows, piece_width_);
    const int64_t down = CeilDiv(y_.windows, piece_height_);
    const int64_t groups = CeilDiv(map_.channels, piece_channels_);
    const Range share = batches.Share(batch.images * groups * z_.windows * down * across);
    const int64_t piece_bytes =
        piece_channels_ * piece_height_ * piece_width_ * map_.taps() * sizeof(T);
    ParallelFor(
        share.end - share.begin, 4 * kPieceBytes / piece_bytes, [&](int64_t i, int64_t end) {
          for (; i < end; ++i) {
            int64_t image = share.begin + i;
            const auto peel = [&](int64_t count, int64_t size, int64_t whole) {
              const int64_t begin = std::exchange(image, image / count) % count * size;
              return Range{begin, std::min(begin + size, whole)};
            };
            const Range xs = peel(across, piece_width_, x_.windows);
            const Range ys = peel(down, piece_height_, y_.windows);
            const int64_t z = peel(z_.windows, 1, z_.windows).begin;
            const Range channels = peel(groups, piece_channels_, map_.channels);
            UnfoldPiece(static_cast<const T*>(batch.from) + image * map_.image_elements() +
                            map_.ImageOffset(channels.begin, 0),
                        static_cast<T*>(batch.to) + image * map_.patch_elements() +
                            map_.PatchOffset(channels.begin, 0, z * y_.windows * x_.windows),
                        z, ys, {xs, Inside(x_, xs), channels.end - channels.begin});
          }
        });
  }

 private:
  // What all of a piece's lines of windows have in common.
  struct Line {
    Range windows;
    Range inside;
    int64_t channels;
  };

  void UnfoldPiece(const T* image, T* patches, int64_t z, Range ys, const Line& line) const {
    const Range inside = Inside(y_, ys);
    for (int64_t tap_z = 0; tap_z < z_.kernel; ++tap_z) {
      const int64_t plane = SourceCell(map_.pad_mode, z_.Position(z, tap_z), z_.size);
      for (int64_t tap_y = 0; tap_y < y_.kernel; ++tap_y, patches += x_.kernel * tap_step_) {
        const auto copy = [&](int64_t y, int64_t count) {
          const int64_t row = SourceCell(map_.pad_mode, y_.Position(y, tap_y), y_.size);
          T* const to = patches + y * x_.windows * window_step_;
          if (plane == kPadCell || row == kPadCell) {
            CopyWindows(&pad_, 0, to, count, line.windows, line.channels);
          } else {
            CopyLines(image + (plane * y_.size + row) * x_.size * cell_step_, to, count, line);
          }
        };
        if (inside.begin < inside.end) copy(inside.begin, inside.end - inside.begin);
        ForEachOutside(ys, inside, [&](int64_t y) { copy(y, 1); });
      }
    }
  }

  // Copies one line of taps for `count` lines of windows. The first of them reads `row`.
  void CopyLines(const T* row, T* patches, int64_t count, const Line& line) const {
    if (line.inside.begin < line.inside.end) {
      CopyWindows(row + x_.Position(line.inside.begin, 0) * cell_step_, 1, patches, count,
                  line.inside, line.channels);
    }
    ForEachOutside(line.windows, line.inside, [&](int64_t x) {
      for (int64_t tap = 0; tap < x_.kernel; ++tap) {
        const int64_t cell = SourceCell(map_.pad_mode, x_.Position(x, tap), x_.size);
        const int moves = cell == kPadCell ? 0 : 1;
        Loop inner = Channels(moves, line.channels);
        Loop outer = Lines(moves, count);
        if (inner.count < outer.count) std::swap(inner, outer);
        const T* from = cell == kPadCell ? &pad_ : row + cell * cell_step_;
        T* to = patches + x * window_step_ + tap * tap_step_;
        for (int64_t i = 0; i < outer.count; ++i, from += outer.from_step, to += outer.to_step) {
          for (int64_t j = 0; j < inner.count; ++j) {
            to[j * inner.to_step] = from[j * inner.from_step];
          }
        }
      }
    });
  }

  // With `moves` 0, every patch cell gets the one element at `from`.
  void CopyWindows(const T* from, int moves, T* patches, int64_t line_count, Range xs,
                   int64_t channel_count) const {
    const Loop windows = {xs.end - xs.begin, moves * x_.stride * cell_step_, window_step_};
    const Loop taps = {x_.kernel, moves * x_.dilation * cell_step_, tap_step_};
    const Loop lines = Lines(moves, line_count);
    const Loop channels = Channels(moves, channel_count);
    T* const to = patches + xs.begin * window_step_;
    switch (map_.layout) {
      case PatchLayout::kColumns: return CopyBlock(from, to, {windows, lines, taps, channels});
      case PatchLayout::kRows: return CopyBlock(from, to, {taps, channels, windows, lines});
      case PatchLayout::kRowsChannelsLast:
        return CopyBlock(from, to, {channels, taps, windows, lines});
    }
  }

  Loop Lines(int moves, int64_t count) const {
    return {count, count > 1 ? moves * y_.stride * x_.size * cell_step_ : 0,
            x_.windows * window_step_};
  }
  Loop Channels(int moves, int64_t count) const {
    return {count, moves * map_.ImageOffset(1, 0), map_.PatchOffset(1, 0, 0)};
  }

  const WindowMap& map_;
  const T pad_;
  const WindowAxis z_ = map_.axes[0];
  const WindowAxis y_ = map_.axes[1];
  const WindowAxis x_ = map_.axes[2];
  const int64_t cell_step_ = map_.CellStride(2);
  const int64_t tap_step_ = map_.TapStride(2);
  const int64_t window_step_ = map_.WindowStride(2);
  int64_t piece_channels_;
  int64_t piece_height_;
  int64_t piece_width_;
};

absl::Status Launch(Stream& stream, const Im2colKernel& kernel) {
  return Run(stream, [kernel] {
    WithWordType(kernel.element_bytes, [&]<typename T>(T) {
      const Unfolder<T> unfolder(kernel.map, static_cast<T>(kernel.pad_bits));
      for (const ImageBatch& batch : kernel.batches) unfolder.Unfold(kernel.batches, batch);
    });
  });
}

}  // namespace

void AddIm2col(Registry& registry) {
  registry.AddKernel<Im2colKernel>(Launch);
  AddCol2im(registry);
}

}  // namespace headrace::cpu
