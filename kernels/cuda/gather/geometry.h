// What the gather kernels and their launcher agree on. NVRTC compiles this file too.
#pragma once

namespace headrace::gather {

inline constexpr int kThreads = 256;

// Binning works on tiles of keys, a block to a tile. A slot holds a key, and later its result.
inline constexpr int kTileThreads = 512;
inline constexpr int kTileBytes = 32 << 10;
inline constexpr int kMaxBins = kTileThreads;

constexpr int SlotBytes(int result_bytes) { return result_bytes == 8 ? 8 : 4; }

// NOLINTBEGIN(google-runtime-int)
struct Bins {
  struct Progress {
    int any_binned;
    int tickets;
  };

  Progress* progress;       // Starts at zero.
  void* slots;              // Each tile's, in order of bin.
  unsigned short* origins;  // Where in its tile each slot's key stood.
  unsigned short* starts;   // The first slot of each bin, and the end: by bin, then by tile.
  int* binned;              // For each tile, whether it was.
  int tiles;
  int count;
  int extent;        // Of the arrays that the keys point into.
  int window_shift;  // A bin's keys point into a window of 2^this elements.
  int team_shift;    // 2^this threads share one tile's part of a bin.
};
// NOLINTEND(google-runtime-int)

}  // namespace headrace::gather
