// How col2im cuts the images into tiles, and lays out in shared memory the patches of one step.
#pragma once

#include "kernels/cuda/im2col/tiles.h"
#include "kernels/im2col/adjoint.h"

namespace headrace::cuda {

// A box of image cells, in every channel.
struct Region {
  int first[WindowMap::kAxes];
  int size[WindowMap::kAxes];

  int64_t cells() const { return int64_t{size[0]} * size[1] * size[2]; }
};

// One cell of a tile's cross-section, in several channels.
struct alignas(8) Column {
  int target;      // In elements from the tile's first cell. Negative past the region.
  uint16_t first;  // Its first hit, in bytes of a stage.
  uint8_t hits[2];
};

// A block marches along one axis, a window at a step. Across it, a tile is a rectangle of cells on
// the last two axes, in some channels.
//
// A stage holds the windows that cover the rectangle at one step, copied in aligned chunks. Its
// pitches agree with the patches' strides modulo a chunk, so a chunk is aligned on both sides.
// Pitches are in bytes and strides in elements.
struct MarchTiling {
  static constexpr int kThreads = 256;
  static constexpr int kChunkBytes = 16;
  static constexpr int kMostSharedBytes = 74 << 10;  // Three blocks to a multiprocessor on an H100.

  // The outermost spatial axis, or else the images, taken as an axis with windows of one tap.
  //
  // A cell that one window covers with `tap` is next covered by the window `chains` later, with
  // tap - cycle. So windows that far apart form a chain, and a tile is a segment of one.
  struct March {
    bool over_images;
    int windows;
    int taps;
    int stride;
    int dilation;
    int pad_low;
    int begin;  // The region's cells.
    int end;
    int cycle;
    Divisor chains;
    int segment;
    int warm_up;  // The steps before a segment that cover its cells too.
    int tap_pitch;
    int64_t window_stride;
    int64_t cell_stride;
  };

  // If the march is along y, y is also the first of these, with one cell that is hit once.
  struct Across {
    AdjointAxis adjoint;
    int begin;  // The region's cells.
    int end;
    Divisor cells;  // Of a tile.
    Divisor tiles;
    Divisor stride;
    int behind;  // The first window that covers a cell starts at most this many cells before it.
    int last_window;  // That a stage can start with.
    int window_pitch;
    int tap_pitch;
    int hit_pitch;
    int64_t window_stride;
    int64_t cell_stride;
  };

  struct Strides {
    int64_t image;
    int64_t channel;
  };

  Across across[2];
  March march;
  bool leaves_gaps;  // Whether some cells on the march's axis may have no window.
  Strides in_patches;
  Strides in_images;

  // A column has `planes` channels, which lie `groups` apart. The last tile moves back to
  // `last_channel`.
  bool channels_last;
  int planes;
  Divisor groups;
  Divisor channel_tiles;
  int last_channel;
  int channel_pitch;
  Divisor columns;
  int taps_at_once;        // That a thread adds up side by side. More than one only with one plane.
  int threads_per_column;  // They take turns at its taps, so this divides the cycle.
  Divisor segments;        // Of a chain on a spatial axis.
  int64_t tiles_across;

  Walk across_runs;
  int runs;
  int run_bytes;
  Divisor chunks_per_run;

  // Byte offsets in shared memory, which starts with two stages.
  int stage_bytes;
  int carries_at;
  int columns_at;
  int runs_at;
  int shared_bytes;

  HR_PORTABLE int64_t CountTiles(int64_t images) const {
    return tiles_across * (march.over_images ? CeilDiv(images, march.segment)
                                             : images * march.chains.value() * segments.value());
  }
};

// Nothing if the windows that cover one cell do not fit. No cell of `region` may have an alias.
std::optional<MarchTiling> ChooseMarchTiling(const WindowMap& map, const Region& region,
                                             int element_bytes, int64_t images);

}  // namespace headrace::cuda
