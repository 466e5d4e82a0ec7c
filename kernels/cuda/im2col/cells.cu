// col2im for any geometry, with a thread for each image cell.
//
// Finding a cell's windows takes far longer than adding them up, so a thread takes the same cell in
// several planes. A plane is one channel of one image.
#include "kernels/cuda/im2col/col2im.h"

namespace headrace::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kPlanes = 8;

// Regions, as the kernel reads them.
struct Boxes {
  struct Box {
    int first[WindowMap::kAxes];
    Divisor size[WindowMap::kAxes];
    int64_t cells;
  };

  Box boxes[2 * WindowMap::kAxes];
};

// A thread's planes lie a whole number of images apart, if there are enough images, or else of
// channels.
struct Groups {
  Groups(int64_t all_images, int64_t all_channels)
      : of_images(all_images >= std::min<int64_t>(all_channels, kPlanes)),
        channels(of_images ? all_channels : CeilDiv(all_channels, kPlanes)) {}

  __host__ __device__ int64_t Images(int64_t all) const {
    return of_images ? CeilDiv(all, kPlanes) : all;
  }

  bool of_images;
  Divisor channels;  // That are the first of a thread's.
};

// The other dtype that a T may be folded to.
template <typename T>
using Partner = std::conditional_t<std::is_same_v<T, float>, __half, SumOf<T>>;

template <typename Sum>
struct PlaneSums {
  __device__ void operator+=(const PlaneSums& other) {
    for (int p = 0; p < kPlanes; ++p) planes[p] += other.planes[p];
  }

  Sum planes[kPlanes];
};

template <typename T, typename To>
__global__ void __launch_bounds__(kThreads)
    FoldCells(const __grid_constant__ WindowMap map, const __grid_constant__ AdjointMap adjoint,
              const __grid_constant__ Boxes boxes, const Groups groups,
              const __grid_constant__ ImageBatches batches) {
  const ImageBatch& batch = batches.rows[blockIdx.y];
  const Boxes::Box& box = boxes.boxes[blockIdx.z];
  const int64_t images = groups.Images(batch.images);
  const auto [begin, end] = batches.Share(images * groups.channels.value() * box.cells);
  int64_t image = begin + int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (image >= end) return;
  int channel = map.channels_last ? PeelWide(groups.channels, image) : 0;
  const int x = box.first[2] + PeelWide(box.size[2], image);
  const int y = box.first[1] + PeelWide(box.size[1], image);
  const int z = box.first[0] + PeelWide(box.size[0], image);
  if (!map.channels_last) channel = PeelWide(groups.channels, image);

  const int64_t apart = groups.of_images ? images : groups.channels.value();
  const int64_t left = groups.of_images ? batch.images - image : map.channels - channel;
  int planes = 0;
  for (int p = 0; p < kPlanes; ++p) planes += p * apart < left ? 1 : 0;

  const T* const from = static_cast<const T*>(batch.from) + image * map.patch_elements() +
                        map.PatchOffset(channel, 0, 0);
  const int64_t from_step =
      apart * (groups.of_images ? map.patch_elements() : map.PatchOffset(1, 0, 0));
  const auto sums = adjoint.SumCell(z, y, x, [&](int64_t at) {
    PlaneSums<SumOf<T>> cells = {};
    for (int p = 0; p < kPlanes; ++p) {
      if (p < planes) cells.planes[p] = static_cast<SumOf<T>>(__ldg(from + at + p * from_step));
    }
    return cells;
  });

  const int64_t cell = (z * map.axes[1].size + y) * map.axes[2].size + x;
  To* const to =
      static_cast<To*>(batch.to) + image * map.image_elements() + map.ImageOffset(channel, cell);
  const int64_t to_step = apart * (groups.of_images ? map.image_elements() : map.ImageOffset(1, 0));
  for (int p = 0; p < kPlanes; ++p) {
    if (p < planes) to[p * to_step] = static_cast<To>(sums.planes[p]);
  }
}

}  // namespace

absl::Status FoldDirectly(Stream& stream, const Folding& folding, std::span<const Region> regions) {
  Boxes boxes = {};
  int count = 0;
  int64_t most_cells = 0;
  for (const Region& region : regions) {
    if (region.cells() == 0) continue;
    Boxes::Box& box = boxes.boxes[count++];
    std::ranges::copy(region.first, box.first);
    std::ranges::transform(region.size, box.size, [](int size) { return Divisor(size); });
    box.cells = region.cells();
    most_cells = std::max(most_cells, box.cells);
  }
  if (count == 0) return absl::OkStatus();

  const ImageBatches& batches = folding.batches;
  const Groups groups(batches.most_images(), folding.map.channels);
  const int64_t threads =
      groups.Images(batches.most_images()) * groups.channels.value() * most_cells;
  const dim3 blocks(CeilDiv(CeilDiv(threads, batches.parts), kThreads), batches.count, count);
  const auto fold = WithFloatType(folding.from, [&]<typename T>(T) {
    return folding.to == folding.from ? +FoldCells<T, T> : +FoldCells<T, Partner<T>>;
  });
  fold<<<blocks, kThreads, 0, Handle(stream)>>>(folding.map, AdjointMap(folding.map), boxes, groups,
                                                batches);
  return LaunchStatus();
}

}  // namespace headrace::cuda
