// im2col as runs of windows along the last spatial axis.
#include <vector>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cpu {
namespace {

constexpr int64_t kGrainElements = 1 << 16;

template <typename T>
struct Unfolder {
  const WindowMap map;
  const T pad;

  // Copies `count` cells of an image line, `step` apart from position `first`. A null line is all
  // padding.
  void CopyRun(const T* line, int64_t first, int64_t step, int64_t count, T* to,
               int64_t to_step) const {
    const int64_t size = map.axes[2].size;
    const int64_t cell_step = map.ImageOffset(0, 1);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t cell = SourceCell(map.pad_mode, first + i * step, size);
      to[i * to_step] = line == nullptr || cell == kPadCell ? pad : line[cell * cell_step];
    }
  }

  // Writes all patch cells of one channel whose windows lie on one line.
  void UnfoldLine(const T* image, T* patches, int64_t channel, int64_t window_line) const {
    const auto& [z, y, x] = map.axes;
    const int64_t window = window_line * x.windows;
    for (int64_t tap_line = 0; tap_line < z.kernel * y.kernel; ++tap_line) {
      const int64_t plane = SourceCell(
          map.pad_mode, z.Position(window_line / y.windows, tap_line / y.kernel), z.size);
      const int64_t row = SourceCell(
          map.pad_mode, y.Position(window_line % y.windows, tap_line % y.kernel), y.size);
      const T* line = plane == kPadCell || row == kPadCell
                          ? nullptr
                          : image + map.ImageOffset(channel, (plane * y.size + row) * x.size);
      for (int64_t tap = 0; tap < x.kernel; ++tap) {
        CopyRun(line, x.Position(0, tap), x.stride, x.windows,
                patches + map.PatchOffset(channel, tap_line * x.kernel + tap, window),
                map.PatchOffset(0, 0, 1));
      }
    }
  }

  void Unfold(const ImageBatch& batch) const {
    const int64_t lines = map.axes[0].windows * map.axes[1].windows;
    const int64_t line_elements = map.patch_elements() / lines;
    ParallelFor(batch.images * lines, kGrainElements / line_elements, [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        for (int64_t channel = 0; channel < map.channels; ++channel) {
          UnfoldLine(static_cast<const T*>(batch.from) + i / lines * map.image_elements(),
                     static_cast<T*>(batch.to) + i / lines * map.patch_elements(), channel,
                     i % lines);
        }
      }
    });
  }
};

absl::Status Launch(Stream& stream, const Im2colKernel& kernel) {
  return Run(stream, [kernel, batches = std::vector(kernel.batches.begin(), kernel.batches.end())] {
    WithWordType(kernel.element_bytes, [&]<typename T>(T) {
      const Unfolder<T> unfolder = {kernel.map, static_cast<T>(kernel.pad_bits)};
      for (const ImageBatch& batch : batches) unfolder.Unfold(batch);
    });
  });
}

}  // namespace

void AddIm2col(Registry& registry) { registry.AddKernel<Im2colKernel>(Launch); }

}  // namespace headrace::cpu
