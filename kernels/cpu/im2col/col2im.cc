// col2im as runs of windows added to a stretch of one image line.
#include "kernels/cpu/im2col/col2im.h"

#include <algorithm>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/parallel.h"
#include "kernels/im2col/adjoint.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cpu {
namespace {

constexpr int kStretchCells = 1024;
constexpr int64_t kGrainCells = 1 << 14;

template <typename T>
class Folder {
 public:
  explicit Folder(const WindowMap& map) : map_(map), adjoint_(map), x_(map.axes[2]) {}

  void Fold(const ImageBatches& batches, const ImageBatch& batch) const {
    const int64_t stretches = CeilDiv(x_.size, kStretchCells);
    const int64_t per_plane = map_.cells() / x_.size * stretches;
    // Channels that share cache lines are done one after another.
    const bool channels_inside = map_.channels_last || map_.layout != PatchLayout::kColumns;
    const ImageBatches::Range share = batches.Share(batch.images * map_.channels * per_plane);
    const int64_t grain = kGrainCells / std::min<int64_t>(x_.size, kStretchCells);
    ParallelFor(share.end - share.begin, grain, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        const auto [image, piece] = std::div(share.begin + i, map_.channels * per_plane);
        const auto [slow, fast] = std::div(piece, channels_inside ? map_.channels : per_plane);
        const int64_t channel = channels_inside ? fast : slow;
        const auto [line, stretch] = std::div(channels_inside ? slow : fast, stretches);
        FoldStretch(static_cast<const T*>(batch.from) + image * map_.patch_elements() +
                        map_.PatchOffset(channel, 0, 0),
                    static_cast<T*>(batch.to) + image * map_.image_elements() +
                        map_.ImageOffset(channel, line * x_.size),
                    line / map_.axes[1].size, line % map_.axes[1].size, stretch * kStretchCells);
      }
    });
  }

 private:
  void FoldStretch(const T* plane, T* line, int z, int y, int first) const {
    const AdjointAxis& along = adjoint_.axes[2];
    const int last = std::min<int64_t>(first + kStretchCells, x_.size);
    // The positions that are summed together: a short line with its padding, or else the cells
    // without aliases. AddLine tries every tap, which pays only if there are fewer than cells.
    const bool padded = map_.pad_mode != PadMode::kConstant && x_.padded_size() <= kStretchCells;
    const int lone_begin = std::clamp(along.lone_begin(), first, last);
    const int lone_end =
        x_.kernel > kStretchCells ? lone_begin : std::clamp(along.lone_end(), lone_begin, last);
    const int begin = padded ? -x_.pad_low : lone_begin;
    const int end = padded ? along.end() : lone_end;
    const auto for_each_other = [&](auto visit) {
      for (int x = first; x < lone_begin; ++x) visit(x);
      for (int x = lone_end; x < last; ++x) visit(x);
    };

    SumOf<T> totals[kStretchCells];
    std::fill_n(totals, last - first, 0);
    adjoint_.ForEachAlias(0, z, [&](int64_t first_z, int count_z) {
      if (begin == end) return;
      adjoint_.ForEachAlias(1, y, [&](int64_t first_y, int count_y) {
        SumOf<T> sums[kStretchCells];
        std::fill_n(sums, end - begin, 0);
        adjoint_.ForEachHit(0, first_z + first_y, count_z, [&](int64_t first_line) {
          adjoint_.ForEachHit(1, first_line, count_y,
                              [&](int64_t at) { AddLine(plane + at, begin, end, sums); });
        });
        for (int x = lone_begin; x < lone_end; ++x) totals[x - first] += sums[x - begin];
        if (!padded) return;
        for_each_other([&](int x) {
          const Aliases aliases = along.AliasesOf(x);
          for (int i = 0; i < aliases.size(); ++i) totals[x - first] += sums[aliases[i] - begin];
        });
      });
    });
    if (!padded) {
      const auto read = [&](int64_t at) { return Convert<SumOf<T>>(plane[at]); };
      for_each_other([&](int x) { totals[x - first] = adjoint_.SumCell(z, y, x, read); });
    }
    const int64_t step = map_.ImageOffset(0, 1);
    for (int x = first; x < last; ++x) line[x * step] = Convert<T>(totals[x - first]);
  }

  // Adds what one line of windows and of taps gives to the cells in [begin, end). Falling taps
  // reach each cell in rising windows.
  void AddLine(const T* patches, int begin, int end, SumOf<T>* sums) const {
    const auto windows_before = [&](int64_t cell, int64_t tap) {
      const int64_t room = std::max<int64_t>(cell - x_.Position(0, tap), 0);
      return std::min(x_.stride == 1 ? room : CeilDiv(room, x_.stride), x_.windows);
    };
    const int64_t step = adjoint_.window_stride[2];
    for (int64_t tap = x_.kernel - 1; tap >= 0; --tap) {
      const T* const from = patches + tap * adjoint_.tap_stride[2];
      const int64_t shift = x_.Position(0, tap) - begin;
      const int64_t last = windows_before(end, tap);
      for (int64_t window = windows_before(begin, tap); window < last; ++window) {
        sums[window * x_.stride + shift] += Convert<SumOf<T>>(from[window * step]);
      }
    }
  }

  const WindowMap& map_;
  const AdjointMap adjoint_;
  const WindowAxis x_;
};

absl::Status Launch(Stream& stream, const Col2imKernel& kernel) {
  return Run(stream, [kernel] {
    const auto fold = [&]<typename T>(T) {
      const Folder<T> folder(kernel.map);
      for (const ImageBatch& batch : kernel.batches) folder.Fold(kernel.batches, batch);
    };
    kernel.dtype == DType::kFloat16 ? fold(Float16{}) : WithRealType(kernel.dtype, fold);
  });
}

}  // namespace

void AddCol2im(Registry& registry) { registry.AddKernel<Col2imKernel>(Launch); }

}  // namespace headrace::cpu
