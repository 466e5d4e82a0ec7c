// col2im for any geometry, with a thread for each image cell, and the choice of the cells that
// the faster marching kernel takes instead.
#include <bit>

#include "kernels/cuda/im2col/col2im.h"

namespace headrace::cuda {
namespace {

constexpr int kThreads = 256;

// Below this a launch is over before tiles would pay for their tables.
constexpr int64_t kLeastTiledElements = 1 << 15;

// Boxes of image cells, in every channel: the whole image, or a slab at each end of each axis.
struct Boxes {
  struct Box {
    int first[WindowMap::kAxes];
    Divisor size[WindowMap::kAxes];
    int64_t cells;
  };

  void Add(const Region& region) {
    if (region.cells() == 0) return;
    Box& box = boxes[count++];
    std::ranges::copy(region.first, box.first);
    std::ranges::transform(region.size, box.size, [](int size) { return Divisor(size); });
    box.cells = region.cells();
  }

  Box boxes[2 * WindowMap::kAxes] = {};
  int count = 0;
};

template <typename T>
__global__ void __launch_bounds__(kThreads)
    FoldCells(const __grid_constant__ WindowMap map, const __grid_constant__ AdjointMap adjoint,
              const __grid_constant__ Boxes boxes, const Divisor channels,
              const __grid_constant__ ImageBatches batches) {
  const ImageBatch& batch = batches.rows[blockIdx.y];
  const Boxes::Box& box = boxes.boxes[blockIdx.z];
  const auto [begin, end] = batches.Share(batch.images * map.channels * box.cells);
  int64_t image = begin + int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (image >= end) return;
  int channel = map.channels_last ? PeelWide(channels, image) : 0;
  const int x = box.first[2] + PeelWide(box.size[2], image);
  const int y = box.first[1] + PeelWide(box.size[1], image);
  const int z = box.first[0] + PeelWide(box.size[0], image);
  if (!map.channels_last) channel = PeelWide(channels, image);

  const T* const from = static_cast<const T*>(batch.from) + image * map.patch_elements();
  T* const to = static_cast<T*>(batch.to) + image * map.image_elements();
  to[map.ImageOffset(channel, (z * map.axes[1].size + y) * map.axes[2].size + x)] =
      static_cast<T>(adjoint.SumCell(from + map.PatchOffset(channel, 0, 0), z, y, x));
}

absl::Status FoldDirectly(Stream& stream, const Col2imKernel& kernel, const Boxes& boxes) {
  if (boxes.count == 0) return absl::OkStatus();
  const ImageBatches& batches = kernel.batches;
  const int64_t cells = std::ranges::max(boxes.boxes, {}, &Boxes::Box::cells).cells;
  const int64_t threads =
      CeilDiv(batches.most_images() * kernel.map.channels * cells, batches.parts);
  const dim3 blocks(CeilDiv(threads, kThreads), batches.count, boxes.count);
  WithFloatType(kernel.dtype, [&]<typename T>(T) {
    FoldCells<T><<<blocks, kThreads, 0, Handle(stream)>>>(kernel.map, AdjointMap(kernel.map), boxes,
                                                          Divisor(kernel.map.channels), batches);
  });
  return LaunchStatus();
}

absl::Status Fold(Stream& stream, const Col2imKernel& kernel, TilingCache<MarchTiling>& cache) {
  const WindowMap& map = kernel.map;
  Region rest = {};
  Region lone;
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    const AdjointAxis axis(map.axes[a], map.pad_mode);
    rest.size[a] = static_cast<int>(map.axes[a].size);
    lone.first[a] = axis.lone_begin();
    lone.size[a] = axis.lone_end() - axis.lone_begin();
  }
  const int64_t images = kernel.batches.most_images();
  std::optional<MarchTiling> tiling;
  if (lone.cells() > 0 &&
      images * map.patch_elements() * kernel.batches.count >= kLeastTiledElements) {
    const auto about = static_cast<int64_t>(std::bit_floor<uint64_t>(images));
    tiling = cache.Get(MakeKey(map.Key(), kernel.dtype, about),
                       [&] { return ChooseMarchTiling(map, lone, SizeOf(kernel.dtype), about); });
  }
  Boxes boxes;
  if (!tiling.has_value() || std::max(images, tiling->CountTiles(images)) > INT32_MAX / 2) {
    boxes.Add(rest);
    return FoldDirectly(stream, kernel, boxes);
  }

  if (tiling->leaves_gaps && kernel.batches.part == 0) {
    for (const ImageBatch& batch : kernel.batches) {
      stream.Zero(batch.to, batch.images * map.image_elements() * SizeOf(kernel.dtype));
    }
  }
  // Cells that the padding repeats lie in slabs at both ends of each axis.
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    Region slab = rest;
    slab.size[a] = lone.first[a];
    boxes.Add(slab);
    slab.first[a] = lone.first[a] + lone.size[a];
    slab.size[a] = rest.size[a] - slab.first[a];
    boxes.Add(slab);
    rest.first[a] = lone.first[a];
    rest.size[a] = lone.size[a];
  }
  RETURN_IF_ERROR(FoldDirectly(stream, kernel, boxes));
  return FoldByMarching(stream, kernel, *tiling);
}

}  // namespace

void AddCol2im(Registry& registry) {
  registry.AddKernel<Col2imKernel>(
      [cache = std::make_shared<TilingCache<MarchTiling>>()](
          Stream& stream, const Col2imKernel& kernel) { return Fold(stream, kernel, *cache); });
}

}  // namespace headrace::cuda
