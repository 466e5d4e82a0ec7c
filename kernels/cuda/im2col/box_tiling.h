// How im2col cuts the patches into tiles, and lays out in shared memory the box of padded image
// cells that a tile needs.
#pragma once

#include "kernels/cuda/im2col/tiles.h"

namespace headrace::cuda {

// Along one axis a box holds the positions phase * dilation + step * stride. Taps that lie whole
// strides apart share a phase. So cells that no tap touches take no room, and neighbouring windows
// are one step apart whatever the stride.
struct BoxAxis {
  int size;  // Of the image.
  int stride;
  int dilation;
  int pad_low;
  int cell_stride;  // In the image.
  Divisor phases;
  Divisor steps;
  int phase_pitch;  // Pitches are in bytes of shared memory.
  int step_pitch;
};

// The box is loaded as lines and columns. A column is a place on the last spatial axis, and a
// channel if channels come last; a line is all else.
//
// The tile is stored as runs that are contiguous in the patches. Within a run, box offsets repeat
// every `period` elements, moved on by `period_pitch`.
struct BoxTiling {
  static constexpr int kThreads = 256;
  static constexpr int kWarps = kThreads / 32;
  static constexpr int kLineBytes = 128;  // Of the caches, and of one pass through shared memory.
  static constexpr int kLoadsAtOnce = 8;
  static constexpr int kWordsAtOnce = 4;

  // `first` is the position of phase 0 and step 0.
  HR_PORTABLE Transfer AlongAxis(int axis, int first, int& slot) const {
    const BoxAxis& a = axes[axis];
    const int phase = a.phases.Peel(slot);
    const int step = a.steps.Peel(slot);
    const int cell = SourceCell(pad_mode, first + phase * a.dilation + step * a.stride, a.size);
    return {cell * a.cell_stride, phase * a.phase_pitch + step * a.step_pitch};
  }

  // Any negative source stands for the padding's constant.
  HR_PORTABLE Transfer Column(int first_x, int column) const {
    const int channel = column_channels.Peel(column);
    const Transfer x = AlongAxis(2, first_x, column);
    return {x.source + channel, x.shared + channel * channel_pitch};
  }

  HR_PORTABLE Transfer Line(int first_z, int first_y, int line) const {
    const Transfer y = AlongAxis(1, first_y, line);
    const Transfer z = AlongAxis(0, first_z, line);
    const int channel = line_channels.Peel(line);
    return {(y.source | z.source) < 0
                ? kPadCell
                : line * image_stride + channel * channel_stride + z.source + y.source,
            line * image_pitch + channel * channel_pitch + z.shared + y.shared};
  }

  // The last tile on a dimension moves back to fit, except that it is cut short of images.
  int tile[kDimensions];
  int last_start[kDimensions];
  Divisor tile_count[kDimensions];
  int64_t patch_strides[kDimensions];
  int tiles_per_image;
  bool channel_tiles_first;

  PadMode pad_mode;
  BoxAxis axes[WindowMap::kAxes];
  Divisor column_channels;
  Divisor line_channels;
  // A thread loads several lines of a column at once or, if `along_x`, several steps of a line that
  // lie `steps_apart`. Then `columns` counts only those with a step before that.
  bool along_x;
  int steps_apart;
  Divisor columns;
  int threads_per_column;
  bool prefetch;  // Whether the box needs nearly all that lies between a line's ends.
  Divisor prefetches_per_line;
  int lines_per_image;
  int64_t image_elements;
  int image_stride;
  int image_pitch;
  int channel_stride;
  int channel_pitch;

  Walk within_run;
  Walk across_runs;
  Divisor period;
  int period_pitch;
  int word_rows;          // The table of words has this many for each alignment.
  bool run_spans_images;  // If so `run_length` is for each image; if not `runs` is.
  int run_length;
  int runs;
  int warps_per_run_log2;

  // Byte offsets in shared memory, which starts with the box.
  int runs_at;
  int lines_at;
  int words_at;
  int shared_bytes;
};

// How many elements a thread stores at once.
constexpr int WordElements(int element_bytes) { return element_bytes < 4 ? 4 / element_bytes : 1; }

// Nothing if the geometry is too large for 32-bit offsets.
std::optional<BoxTiling> ChooseBoxTiling(const WindowMap& map, int element_bytes, int64_t images);

}  // namespace headrace::cuda
