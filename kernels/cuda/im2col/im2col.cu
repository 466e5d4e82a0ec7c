// im2col through shared memory.
//
// Reads each image cell about once and writes each patch cell once. A block loads the padded box
// that a tile of the patches needs, then writes the tile in memory order: every warp stores whole,
// aligned cache lines, whatever the shape. Small tables stand in for index arithmetic, and the
// blocks on a multiprocessor hide each other's loads.
#include <algorithm>
#include <cstring>

#include "kernels/core/dispatch.h"
#include "kernels/cuda/im2col/box_tiling.h"
#include "kernels/cuda/im2col/col2im.h"
#include "kernels/cuda/kernels.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cuda {
namespace {

constexpr int kThreads = BoxTiling::kThreads;
constexpr int kBlocksPerMultiprocessor = 6;
constexpr int64_t kMostBlocks = 1 << 16;

// One block's work.
template <typename T>
class TileUnfolder {
 public:
  struct Tile {
    const T* from;  // The first image, at the first channel.
    T* to;
    int images;
    int first[WindowMap::kAxes];  // The position of the first window's first tap.
  };

  __device__ TileUnfolder(const BoxTiling& tiling, char* shared)
      : t_(tiling),
        box_(shared),
        runs_(reinterpret_cast<Walk::Place*>(shared + t_.runs_at)),
        lines_(reinterpret_cast<Transfer*>(shared + t_.lines_at)),
        words_(reinterpret_cast<Offsets*>(shared + t_.words_at)) {}

  __device__ void FillRunTables() const {
    for (int run = threadIdx.x; run < Runs(t_.tile[kImage]); run += kThreads) {
      runs_[run] = t_.across_runs(run);
    }
    const int words = t_.word_rows * kWord;
    for (int i = threadIdx.x; i < words + kWord - 1; i += kThreads) {
      const uint16_t offset = t_.within_run(i).shared;
      for (int j = 0; j < kWord; ++j) {
        if (0 <= i - j && i - j < words) WordAt(i - j)->elements[j] = offset;
      }
    }
  }

  __device__ Tile Locate(const ImageBatch& batch, int index) const {
    int start[kDimensions];
    const auto peel = [&](int d) {
      start[d] = min(t_.tile_count[d].Peel(index) * t_.tile[d], t_.last_start[d]);
    };
    for (int a = 2; a >= 0; --a) peel(kTap + a);
    if (t_.channel_tiles_first) peel(kChannel);
    for (int a = 2; a >= 0; --a) peel(kWindow + a);
    if (!t_.channel_tiles_first) peel(kChannel);
    const int64_t image = int64_t{index} * t_.tile[kImage];

    Tile tile = {.from = static_cast<const T*>(batch.from) + image * t_.image_elements +
                         int64_t{start[kChannel]} * t_.channel_stride,
                 .to = static_cast<T*>(batch.to) + image * t_.patch_strides[kImage],
                 .images = static_cast<int>(min(batch.images - image, int64_t{t_.tile[kImage]}))};
    for (int d = kChannel; d < kDimensions; ++d) tile.to += start[d] * t_.patch_strides[d];
    for (int a = 0; a < WindowMap::kAxes; ++a) {
      const BoxAxis& axis = t_.axes[a];
      tile.first[a] =
          start[kWindow + a] * axis.stride + start[kTap + a] * axis.dilation - axis.pad_low;
    }
    return tile;
  }

  // The last line is repeated to fill its group.
  __device__ int LineEntries(int images) const {
    return RoundUp(t_.lines_per_image * images, BoxTiling::kLoadsAtOnce);
  }

  __device__ void FillLineTable(const Tile& tile) const {
    const int last = t_.lines_per_image * tile.images - 1;
    for (int line = threadIdx.x; line < LineEntries(tile.images); line += kThreads) {
      lines_[line] = t_.Line(tile.first[0], tile.first[1], min(line, last));
    }
  }

  __device__ void Load(const Tile& tile, const T& pad) const {
    const int lines = t_.lines_per_image * tile.images;
    const BoxAxis& x = t_.axes[2];
    const int last_x =
        tile.first[2] + (x.phases.value() - 1) * x.dilation + (x.steps.value() - 1) * x.stride;
    if (t_.prefetch) Prefetch(tile, lines, last_x);
    if (t_.along_x) {
      LoadAlongLines(tile, lines, /*padded=*/tile.first[2] < 0 || last_x >= x.size, pad);
    } else {
      LoadAcrossLines(tile, lines, pad);
    }
  }

  __device__ void Store(T* to, int images) const {
    const int length = t_.run_length * (t_.run_spans_images ? images : 1);
    StoreWords(to, Runs(images), length);
    if constexpr (kWord > 1) StoreRaggedEnds(to, Runs(images), length);
  }

 private:
  static constexpr int kWord = WordElements(sizeof(T));
  static constexpr int kLoads = BoxTiling::kLoadsAtOnce;
  using Word = std::conditional_t<kWord == 1, T, uint32_t>;
  using Offsets = Pack<uint16_t, kWord>;

  __device__ int Runs(int images) const { return t_.runs * (t_.run_spans_images ? 1 : images); }

  // The box offsets of the word that starts at element `i` of a period. Words that a warp needs
  // together lie side by side.
  __device__ Offsets* WordAt(unsigned i) const {
    return words_ + i % kWord * t_.word_rows + i / kWord;
  }

  __device__ T& InBox(int offset) const { return *reinterpret_cast<T*>(box_ + offset); }

  __device__ static T Fetch(const T* from, int line, int column, const T& pad) {
    return (line | column) < 0 ? pad : __ldg(from + static_cast<unsigned>(line + column));
  }

  // Asks for the whole box at once, so that only the first round of loads waits for memory.
  __device__ void Prefetch(const Tile& tile, int lines, int last_x) const {
    constexpr int kLineElements = BoxTiling::kLineBytes / sizeof(T);
    const BoxAxis& x = t_.axes[2];
    const int first = std::clamp(tile.first[2], 0, x.size - 1) * x.cell_stride;
    const int length = std::clamp(last_x, 0, x.size - 1) * x.cell_stride - first;
    for (int i = threadIdx.x; i < lines * t_.prefetches_per_line.value(); i += kThreads) {
      int line = i;
      const int at = first + min(t_.prefetches_per_line.Peel(line) * kLineElements, length);
      const int source = lines_[line].source;
      if (source >= 0) asm volatile("prefetch.global.L2 [%0];" ::"l"(tile.from + (source + at)));
    }
  }

  __device__ void LoadAcrossLines(const Tile& tile, int lines, const T& pad) const {
    constexpr int kAtOnce = sizeof(T) < 16 ? kLoads : kLoads / 2;
    for (int i = threadIdx.x; i < t_.columns.value() * t_.threads_per_column; i += kThreads) {
      int turn = i;
      const Transfer column = t_.Column(tile.first[2], t_.columns.Peel(turn));
#pragma unroll 1
      for (int first = turn * kLoads; first < lines; first += t_.threads_per_column * kLoads) {
        for (int part = first; part < first + kLoads; part += kAtOnce) {
          Transfer group[kAtOnce];
          T cells[kAtOnce];
          for (int j = 0; j < kAtOnce; ++j) group[j] = lines_[part + j];
          for (int j = 0; j < kAtOnce; ++j) {
            cells[j] = Fetch(tile.from, group[j].source, column.source, pad);
          }
          for (int j = 0; j < kAtOnce; ++j) InBox(group[j].shared + column.shared) = cells[j];
        }
      }
    }
  }

  __device__ void LoadAlongLines(const Tile& tile, int lines, bool padded, const T& pad) const {
    const BoxAxis& x = t_.axes[2];
    for (int i = threadIdx.x; i < lines * t_.columns.value(); i += kThreads) {
      int index = i;
      int step = t_.columns.Peel(index);
      const int channel = t_.column_channels.Peel(step);
      const int phase = x.phases.Peel(step);
      const Transfer line = lines_[index];
      const int first = tile.first[2] + phase * x.dilation + step * x.stride;
      const int place =
          line.shared + channel * t_.channel_pitch + phase * x.phase_pitch + step * x.step_pitch;
      const int steps = x.steps.value() - step;
      if (padded || line.source < 0) {
#pragma unroll 2
        for (int j = 0; j < steps; j += t_.steps_apart) {
          const int cell = SourceCell(t_.pad_mode, first + j * x.stride, x.size);
          InBox(place + j * x.step_pitch) =
              Fetch(tile.from, line.source, cell * x.cell_stride + channel, pad);
        }
      } else {
        // A step past the line's end repeats the first one, which is cheaper than a branch.
        const auto step_of = [&](int j) {
          return j * t_.steps_apart < steps ? j * t_.steps_apart : 0;
        };
        const unsigned source = line.source + first * x.cell_stride + channel;
        const unsigned hop = static_cast<unsigned>(x.stride) * x.cell_stride;
        T cells[kLoads];
        for (int j = 0; j < kLoads; ++j) cells[j] = __ldg(tile.from + (source + step_of(j) * hop));
        for (int j = 0; j < kLoads; ++j) InBox(place + step_of(j) * x.step_pitch) = cells[j];
      }
    }
  }

  // Points into a run, at a word and at those that lie whole rows of 32 words after it.
  struct Cursor {
    const char* base;
    const Offsets* offsets;

    __device__ Word Gather(int row) const {
      const Offsets at = offsets[32 * row];
      if constexpr (kWord == 1) {
        return *reinterpret_cast<const T*>(base + at.elements[0]);
      } else {
        // A dot product with (1, 0) or (0, 1) unpacks an offset and adds the base in one step.
        const auto pairs = BitCast<Pack<uint32_t, kWord / 2>>(at);
        const auto start = static_cast<unsigned>(__cvta_generic_to_shared(base));
        Pack<T, kWord> word;
        for (int j = 0; j < kWord; ++j) {
          const unsigned address = __dp2a_lo(pairs.elements[j / 2], 1U << 8 * (j % 2), start);
          word.elements[j] = *static_cast<const T*>(__cvta_shared_to_generic(address));
        }
        return BitCast<Word>(word);
      }
    }
  };

  __device__ Cursor Seek(const Walk::Place& run, int position) const {
    const Offsets* const offsets = WordAt(t_.period.Peel(position));
    return {box_ + run.shared + position * t_.period_pitch, offsets};
  }

  // How many elements lie between `to` and the next multiple of `bytes`.
  __device__ static int Until(const T* to, unsigned bytes) {
    return -static_cast<unsigned>(reinterpret_cast<uintptr_t>(to)) % bytes / sizeof(T);
  }

  __device__ void StoreWords(T* tile, int runs, int length) const {
    constexpr int kRows = BoxTiling::kWordsAtOnce;
    constexpr int kRow = 32 * kWord;
    const int last = length - kWord;
    const int lane = threadIdx.x % 32 * kWord;
    const int shift = t_.warps_per_run_log2;
    for (int task = threadIdx.x / 32; task < runs << shift; task += BoxTiling::kWarps) {
      const Walk::Place run = runs_[task >> shift];
      const int turn = task & ((1 << shift) - 1);
      T* const to = tile + run.global;
      __builtin_assume(__isGlobal(to));
      const int head = Until(to, BoxTiling::kLineBytes);
      if (const int i = head % kWord + lane; turn == 0 && i < head && i <= last) {
        *reinterpret_cast<Word*>(to + i) = Seek(run, i).Gather(0);
      }
#pragma unroll 1
      for (int i = head + turn * kRows * kRow + lane; i <= last; i += kRows * kRow << shift) {
        const Cursor cursor = Seek(run, i);
        Word words[kRows];
        for (int j = 0; j < kRows; ++j) words[j] = cursor.Gather(i <= last - j * kRow ? j : 0);
        for (int j = 0; j < kRows; ++j) {
          if (i <= last - j * kRow) reinterpret_cast<Word*>(to + i)[32 * j] = words[j];
        }
      }
    }
  }

  // The elements before each run's first aligned word, and after its last.
  __device__ void StoreRaggedEnds(T* tile, int runs, int length) const {
    for (unsigned i = threadIdx.x; i < runs * 2 * kWord; i += kThreads) {
      const Walk::Place run = runs_[i / (2 * kWord)];
      T* const to = tile + run.global;
      const int head = min(length, Until(to, sizeof(Word)));
      const bool at_head = i / kWord % 2 == 0;
      const int position = i % kWord + (at_head ? 0 : length - (length - head) % kWord);
      if (position >= (at_head ? head : length)) continue;
      const Cursor cursor = Seek(run, position);
      to[position] = *reinterpret_cast<const T*>(cursor.base + cursor.offsets->elements[0]);
    }
  }

  const BoxTiling& t_;
  char* const box_;
  Walk::Place* const runs_;
  Transfer* const lines_;
  Offsets* const words_;
};

__host__ __device__ int64_t CountTiles(const BoxTiling& tiling, int64_t images) {
  return CeilDiv(images, tiling.tile[kImage]) * tiling.tiles_per_image;
}

template <typename T>
__global__ void __launch_bounds__(kThreads, kBlocksPerMultiprocessor)
    UnfoldTiles(const __grid_constant__ BoxTiling tiling, const T pad,
                const __grid_constant__ ImageBatches batches) {
  extern __shared__ uint4 shared[];
  __shared__ typename TileUnfolder<T>::Tile located;
  const ImageBatch& batch = batches.rows[blockIdx.y];
  const auto [begin, end] = batches.Share(CountTiles(tiling, batch.images));
  if (begin + blockIdx.x >= end) return;

  const TileUnfolder<T> unfolder(tiling, reinterpret_cast<char*>(shared));
  if (threadIdx.x < unfolder.LineEntries(tiling.tile[kImage])) {
    const auto tile = unfolder.Locate(batch, begin + blockIdx.x);
    unfolder.FillLineTable(tile);
    if (threadIdx.x == 0) located = tile;
  }
  __syncthreads();
  const auto tile = located;
  unfolder.Load(tile, pad);
  unfolder.FillRunTables();
  __syncthreads();
  unfolder.Store(tile.to, tile.images);
}

// For any geometry: a thread for each patch cell.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    UnfoldCells(const __grid_constant__ WindowMap map, const T pad,
                const __grid_constant__ ImageBatches batches) {
  const ImageBatch& batch = batches.rows[blockIdx.y];
  const auto [begin, end] = batches.Share(batch.images * map.patch_elements());
  for (int64_t i = begin + int64_t{blockIdx.x} * kThreads + threadIdx.x; i < end;
       i += int64_t{gridDim.x} * kThreads) {
    const int64_t channel = i / map.PatchOffset(1, 0, 0) % map.channels;
    int64_t tap = i / map.PatchOffset(0, 1, 0) % map.taps();
    int64_t window = i / map.PatchOffset(0, 0, 1) % map.windows();
    int64_t cell = 0;
    int64_t cell_stride = 1;
    bool padded = false;
    for (int a = 2; a >= 0; --a) {
      const WindowAxis& axis = map.axes[a];
      const int64_t source = SourceCell(
          map.pad_mode, axis.Position(window % axis.windows, tap % axis.kernel), axis.size);
      padded |= source == kPadCell;
      cell += source * cell_stride;
      cell_stride *= axis.size;
      window /= axis.windows;
      tap /= axis.kernel;
    }
    const T* from =
        static_cast<const T*>(batch.from) + i / map.patch_elements() * map.image_elements();
    static_cast<T*>(batch.to)[i] = padded ? pad : from[map.ImageOffset(channel, cell)];
  }
}

// Makes `map` that of elements twice as wide, if its elements always travel in pairs.
bool PairElements(WindowMap& map) {
  if (map.layout == PatchLayout::kColumns) return false;
  if (map.channels_last && map.layout == PatchLayout::kRowsChannelsLast && map.channels % 2 == 0) {
    map.channels /= 2;
    return true;
  }
  WindowAxis& x = map.axes[2];
  const bool adjacent = map.CellStride(2) == 1 && map.TapStride(2) == 1 && x.dilation == 1;
  const bool even = (x.size | x.kernel | x.stride | x.pad_low) % 2 == 0;
  const bool in_order = map.pad_mode == PadMode::kConstant || (x.pad_low == 0 && x.pad_high() <= 0);
  if (!adjacent || !even || !in_order) return false;
  for (int64_t* count : {&x.size, &x.kernel, &x.stride, &x.pad_low}) *count /= 2;
  return true;
}

template <typename T>
absl::Status Unfold(Stream& stream, const WindowMap& map, const Im2colKernel& kernel,
                    TilingCache<BoxTiling>& cache) {
  T pad;
  for (size_t at = 0; at < sizeof(T); at += kernel.element_bytes) {
    std::memcpy(reinterpret_cast<char*>(&pad) + at, &kernel.pad_bits, kernel.element_bytes);
  }
  const ImageBatches& batches = kernel.batches;
  const int64_t images = batches.most_images();
  const int64_t elements = images * map.patch_elements();

  std::optional<BoxTiling> tiling;
  if (elements * batches.count >= kLeastTiledElements) {
    tiling = cache.Get(map, sizeof(T), images,
                       [&](int64_t about) { return ChooseBoxTiling(map, sizeof(T), about); });
  }
  if (tiling.has_value() && CountTiles(*tiling, images) <= INT32_MAX) {
    const dim3 blocks(CeilDiv(CountTiles(*tiling, images), batches.parts), batches.count);
    UnfoldTiles<<<blocks, kThreads, tiling->shared_bytes, Handle(stream)>>>(*tiling, pad, batches);
  } else {
    const dim3 blocks(std::min(CeilDiv(elements, kThreads), kMostBlocks), batches.count);
    UnfoldCells<<<blocks, kThreads, 0, Handle(stream)>>>(map, pad, batches);
  }
  return LaunchStatus();
}

}  // namespace

void AddIm2col(Registry& registry) {
  registry.AddKernel<Im2colKernel>([cache = std::make_shared<TilingCache<BoxTiling>>()](
                                       Stream& stream, const Im2colKernel& kernel) {
    WindowMap map = kernel.map;
    int bytes = kernel.element_bytes;
    while (bytes < sizeof(uint4) && PairElements(map)) bytes *= 2;
    const auto unfold = [&]<typename T>(T) { return Unfold<T>(stream, map, kernel, *cache); };
    return bytes == sizeof(uint4) ? unfold(uint4{}) : WithWordType(bytes, unfold);
  });
  AddCol2im(registry);
}

}  // namespace headrace::cuda
