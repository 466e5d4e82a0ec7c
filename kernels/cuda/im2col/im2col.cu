// im2col through shared memory.
//
// Each image cell is read about once and each patch cell written once. A block loads the padded
// box that a tile of channels and consecutive windows covers, then writes the tile's patch cells
// in memory order. Those form a matrix, and a cell's place in the box is the sum of an offset for
// its row and one for its column, so two small tables replace all index arithmetic.
#include <algorithm>
#include <optional>

#include "kernels/backend/plan.h"
#include "kernels/core/dispatch.h"
#include "kernels/core/divisor.h"
#include "kernels/cuda/kernels.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kSharedBytes = 24 << 10;
constexpr int64_t kTileElements = 32 << 10;

struct BatchTable {
  ImageBatch rows[kMaxBatchItems];
};

// Axes are z, y, x, then channels.
struct Tile {
  int size[4];       // In windows, or channels.
  Divisor count[4];  // Tiles along the axis.
  Divisor box[4];    // Image cells that a tile covers.
  Divisor windows[3];
  Divisor kernel[3];
  Divisor taps;
  int tile_windows;
  int tile_cells;  // Patch cells of one window.
  int box_elements;
};

// The offset in the box of a cell given by axis.
__device__ int BoxOffset(const Tile& tile, int z, int y, int x, int channel) {
  return ((channel * tile.box[0].value() + z) * tile.box[1].value() + y) * tile.box[2].value() + x;
}

__device__ void FillTables(const WindowMap& map, const Tile& tile, uint16_t* of_window,
                           uint16_t* of_cell) {
  const auto step = [&](int axis, int64_t WindowAxis::* field, int count) {
    return static_cast<int>(map.axes[axis].*field) * count;
  };
  for (int i = threadIdx.x; i < tile.tile_windows; i += kThreads) {
    int z = i;
    const int x = tile.windows[2].Peel(z);
    const int y = tile.windows[1].Peel(z);
    constexpr auto kStride = &WindowAxis::stride;
    of_window[i] =
        BoxOffset(tile, step(0, kStride, z), step(1, kStride, y), step(2, kStride, x), 0);
  }
  for (int i = threadIdx.x; i < tile.tile_cells; i += kThreads) {
    int z = i;
    int channel = 0;
    if (map.layout == PatchLayout::kRowsChannelsLast) channel = tile.box[3].Peel(z);
    const int x = tile.kernel[2].Peel(z);
    const int y = tile.kernel[1].Peel(z);
    if (map.layout != PatchLayout::kRowsChannelsLast) {
      channel = z;
      z = tile.kernel[0].Peel(channel);
    }
    constexpr auto kDilation = &WindowAxis::dilation;
    of_cell[i] = BoxOffset(tile, step(0, kDilation, z), step(1, kDilation, y),
                           step(2, kDilation, x), channel);
  }
}

// `first` is the tile's first window on each axis, then its first channel.
template <typename T>
__device__ void LoadBox(const WindowMap& map, const Tile& tile, const int (&first)[4],
                        const T* image, T pad, T* box) {
#pragma unroll 4
  for (int i = threadIdx.x; i < tile.box_elements; i += kThreads) {
    int rest = i;
    int64_t source[3];
    for (int axis = 2; axis >= 0; --axis) {
      source[axis] = SourceCell(map.pad_mode,
                                map.axes[axis].Position(first[axis], 0) + tile.box[axis].Peel(rest),
                                map.axes[axis].size);
    }
    const int64_t channel = first[3] + rest;
    const bool padded = (source[0] | source[1] | source[2]) < 0 || channel >= map.channels;
    const int64_t cell = (source[0] * map.axes[1].size + source[1]) * map.axes[2].size + source[2];
    box[i] = padded ? pad : image[map.ImageOffset(channel, cell)];
  }
}

// Writes a matrix of `rows` by `columns` whose rows lie `pitch` apart. `width` is at least
// `columns`.
template <typename T>
__device__ void StoreMatrix(const T* box, const uint16_t* of_row, const uint16_t* of_column,
                            int rows, int columns, Divisor width, int64_t pitch, T* to) {
#pragma unroll 4
  for (int i = threadIdx.x; i < rows * width.value(); i += kThreads) {
    int row = i;
    const int column = width.Peel(row);
    if (column < columns) to[row * pitch + column] = box[of_row[row] + of_column[column]];
  }
}

template <typename T>
__global__ void __launch_bounds__(kThreads)
    UnfoldTiles(const __grid_constant__ WindowMap map, const __grid_constant__ Tile tile,
                const Divisor width, const T pad, const __grid_constant__ BatchTable table) {
  extern __shared__ uint64_t shared[];
  T* const box = reinterpret_cast<T*>(shared);
  auto* const of_window = reinterpret_cast<uint16_t*>(box + RoundUp(tile.box_elements, 2));
  uint16_t* const of_cell = of_window + tile.tile_windows;

  const ImageBatch& batch = table.rows[blockIdx.y];
  int image = static_cast<int>(blockIdx.x);
  int first[4];
  for (const int axis : {2, 1, 0, 3}) first[axis] = tile.count[axis].Peel(image) * tile.size[axis];
  if (image >= batch.images) return;

  LoadBox(map, tile, first, static_cast<const T*>(batch.from) + image * map.image_elements(), pad,
          box);
  FillTables(map, tile, of_window, of_cell);
  __syncthreads();

  int windows = 1;
  int64_t window = 0;
  for (int axis = 0; axis < 3; ++axis) {
    windows *= min(int64_t{tile.size[axis]}, map.axes[axis].windows - first[axis]);
    window = window * map.axes[axis].windows + first[axis];
  }
  const int cells = min(int64_t{tile.size[3]}, map.channels - first[3]) * tile.taps.value();
  T* const to = static_cast<T*>(batch.to) + image * map.patch_elements() +
                map.PatchOffset(first[3], 0, window);
  if (map.layout == PatchLayout::kColumns) {
    StoreMatrix(box, of_cell, of_window, cells, windows, width, map.windows(), to);
  } else {
    StoreMatrix(box, of_window, of_cell, windows, cells, width, map.channels * map.taps(), to);
  }
}

// For windows too large for shared memory: a thread for each patch cell.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    UnfoldCells(const __grid_constant__ WindowMap map, const T pad,
                const __grid_constant__ BatchTable table) {
  const ImageBatch& batch = table.rows[blockIdx.y];
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
       i < batch.images * map.patch_elements(); i += int64_t{gridDim.x} * kThreads) {
    const int64_t image = i / map.patch_elements();
    const int64_t offset = i % map.patch_elements();
    const int64_t channel = offset / map.PatchOffset(1, 0, 0) % map.channels;
    int64_t tap = offset / map.PatchOffset(0, 1, 0) % map.taps();
    int64_t window = offset / map.PatchOffset(0, 0, 1) % map.windows();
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
    const T* from = static_cast<const T*>(batch.from) + image * map.image_elements();
    static_cast<T*>(batch.to)[i] = padded ? pad : from[map.ImageOffset(channel, cell)];
  }
}

using TileSize = std::array<int64_t, 4>;

double SharedBytes(const WindowMap& map, const TileSize& size, int element_bytes) {
  auto box = static_cast<double>(size[3]);
  for (int axis = 0; axis < 3; ++axis) box *= static_cast<double>(map.axes[axis].Span(size[axis]));
  return (box + 1) * element_bytes + 2.0 * (size[0] * size[1] * size[2] + size[3] * map.taps());
}

// Grows the tile along the output's fastest axes first, so that it writes long runs.
std::optional<TileSize> ChooseTile(const WindowMap& map, int element_bytes) {
  const TileSize whole = {map.axes[0].windows, map.axes[1].windows, map.axes[2].windows,
                          map.channels};
  TileSize size = {1, 1, 1, map.layout == PatchLayout::kRowsChannelsLast ? map.channels : 1};
  const auto fits = [&](const TileSize& s) {
    return SharedBytes(map, s, element_bytes) <= kSharedBytes;
  };
  if (!fits(size)) return std::nullopt;
  const auto grow = [&](int axis, int64_t most) {
    for (int64_t step = kTileElements; step > 0; step /= 2) {
      TileSize larger = size;
      larger[axis] = std::min({size[axis] + step, most, whole[axis]});
      const int64_t elements = larger[0] * larger[1] * larger[2] * larger[3] * map.taps();
      if (elements <= kTileElements && fits(larger)) size = larger;
    }
    size[axis] = CeilDiv(whole[axis], CeilDiv(whole[axis], size[axis]));  // Evens the tiles out.
    return size[axis] == whole[axis];
  };
  if (map.layout == PatchLayout::kRows) grow(3, CeilDiv<int64_t>(256, map.taps()));
  if (grow(2, whole[2]) && grow(1, whole[1]) && grow(0, whole[0])) grow(3, whole[3]);
  return size;
}

template <typename T>
absl::Status Unfold(Stream& stream, const Im2colKernel& kernel) {
  const WindowMap& map = kernel.map;
  const auto pad = static_cast<T>(kernel.pad_bits);
  const auto items = static_cast<unsigned>(kernel.batches.size());
  BatchTable table = {};
  std::ranges::copy(kernel.batches, table.rows);
  const int64_t images = std::ranges::max(kernel.batches, {}, &ImageBatch::images).images;

  const std::optional<TileSize> size = ChooseTile(map, sizeof(T));
  Tile tile = {.taps = Divisor(map.taps()), .tile_windows = 1, .box_elements = 1};
  int64_t blocks = images;
  for (int axis = 0; size.has_value() && axis < 4; ++axis) {
    const int64_t own = (*size)[axis];
    const int64_t count = CeilDiv(axis == 3 ? map.channels : map.axes[axis].windows, own);
    blocks *= count;
    tile.size[axis] = static_cast<int>(own);
    tile.count[axis] = Divisor(count);
    tile.box[axis] = Divisor(axis == 3 ? own : map.axes[axis].Span(own));
    tile.box_elements *= tile.box[axis].value();
    if (axis == 3) break;
    tile.windows[axis] = Divisor(own);
    tile.kernel[axis] = Divisor(map.axes[axis].kernel);
    tile.tile_windows *= tile.size[axis];
  }
  if (!size.has_value() || std::max({blocks, map.windows(), map.channels}) > INT32_MAX) {
    const int64_t wanted = CeilDiv(images * map.patch_elements(), kThreads);
    UnfoldCells<<<dim3(std::min<int64_t>(wanted, 1 << 20), items), kThreads, 0, Handle(stream)>>>(
        map, pad, table);
    return LaunchStatus();
  }
  tile.tile_cells = tile.size[3] * tile.taps.value();
  const Divisor width(map.layout == PatchLayout::kColumns ? tile.tile_windows : tile.tile_cells);
  const auto shared_bytes = static_cast<size_t>(SharedBytes(map, *size, sizeof(T)));
  UnfoldTiles<<<dim3(blocks, items), kThreads, shared_bytes, Handle(stream)>>>(map, tile, width,
                                                                               pad, table);
  return LaunchStatus();
}

absl::Status Launch(Stream& stream, const Im2colKernel& kernel) {
  return WithWordType(kernel.element_bytes,
                      [&]<typename T>(T) { return Unfold<T>(stream, kernel); });
}

}  // namespace

void AddIm2col(Registry& registry) { registry.AddKernel<Im2colKernel>(Launch); }

}  // namespace headrace::cuda
