// How a col2im is shared out between the two kernels.
//
// The march is the fast one, but cannot take cells that the padding repeats. Those go to the direct
// kernel, in slabs; or it takes every cell; or the march goes to padded images in scratch memory,
// and the direct kernel only adds up their aliases.
#include "kernels/cuda/im2col/col2im.h"

namespace headrace::cuda {
namespace {

using Cache = TilingCache<MarchTiling>;

Region WholeImage(const WindowMap& map) {
  Region whole = {};
  for (int a = 0; a < WindowMap::kAxes; ++a) whole.size[a] = static_cast<int>(map.axes[a].size);
  return whole;
}

// The cells that the padding does not repeat.
Region LoneCells(const WindowMap& map) {
  Region lone = {};
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    const AdjointAxis axis(map.axes[a], map.pad_mode);
    lone.first[a] = axis.lone_begin();
    lone.size[a] = axis.lone_end() - axis.lone_begin();
  }
  return lone;
}

// What is left of `rest` without `inner`: a slab at each end of each axis.
std::array<Region, 2 * WindowMap::kAxes> SlabsAround(const Region& inner, Region rest) {
  std::array<Region, 2 * WindowMap::kAxes> slabs = {};
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    Region& low = slabs[2 * a] = rest;
    Region& high = slabs[2 * a + 1] = rest;
    low.size[a] = inner.first[a];
    high.first[a] = inner.first[a] + inner.size[a];
    high.size[a] = rest.size[a] - high.first[a];
    rest.first[a] = inner.first[a];
    rest.size[a] = inner.size[a];
  }
  return slabs;
}

// Nothing if the job is too small or too large for the march.
std::optional<MarchTiling> TilingFor(const Folding& folding, Cache& cache) {
  const WindowMap& map = folding.map;
  const Region lone = LoneCells(map);
  const int64_t images = folding.batches.most_images();
  const int64_t elements = images * map.patch_elements() * folding.batches.count;
  if (lone.cells() == 0 || elements < kLeastTiledElements) return std::nullopt;
  const int bytes = SizeOf(folding.from);
  std::optional<MarchTiling> tiling = cache.Get(map, bytes, images, [&](int64_t about) {
    return ChooseMarchTiling(map, lone, bytes, about);
  });
  if (tiling.has_value() && std::max(images, tiling->CountTiles(images)) > INT32_MAX / 2) {
    return std::nullopt;
  }
  return tiling;
}

absl::Status March(Stream& stream, const Folding& folding, const MarchTiling& tiling) {
  if (tiling.leaves_gaps && folding.batches.part == 0) {
    for (const ImageBatch& batch : folding.batches) {
      stream.Zero(batch.to, batch.images * folding.map.image_elements() * SizeOf(folding.to));
    }
  }
  return FoldByMarching(stream, folding, tiling);
}

absl::Status FoldWithSlabs(Stream& stream, const Folding& folding, Cache& cache) {
  const Region whole = WholeImage(folding.map);
  const std::optional<MarchTiling> tiling = TilingFor(folding, cache);
  if (!tiling.has_value()) return FoldDirectly(stream, folding, std::array{whole});
  RETURN_IF_ERROR(March(stream, folding, *tiling));
  return FoldDirectly(stream, folding, SlabsAround(LoneCells(folding.map), whole));
}

// A col2im as two: from the patches to the sums of padded images, and from those to the images.
class TwoFoldings {
 public:
  explicit TwoFoldings(const Folding& whole) : whole_(whole), first_(whole), second_(whole) {
    first_.to = second_.from = whole.from == DType::kFloat16 ? DType::kFloat32 : whole.from;
    first_.map.pad_mode = PadMode::kConstant;
    second_.map.layout = whole.map.channels_last ? PatchLayout::kRows : PatchLayout::kColumns;
    for (int a = 0; a < WindowMap::kAxes; ++a) {
      const WindowAxis& axis = whole.map.axes[a];
      first_.map.axes[a].size = axis.padded_size();
      first_.map.axes[a].pad_low = 0;
      second_.map.axes[a] = {
          .size = axis.size, .pad_low = axis.pad_low, .windows = axis.padded_size()};
    }
  }

  // Whether a padded image fits the scratch memory, and each item repays launches of its own.
  bool Fits() const {
    double padded_bytes = static_cast<double>(first_.map.channels) * SizeOf(first_.to);
    for (const WindowAxis& axis : first_.map.axes) padded_bytes *= static_cast<double>(axis.size);
    const auto is_long = [&](const ImageBatch& batch) {
      return batch.images >= whole_.batches.parts &&
             batch.images * whole_.map.patch_elements() >= kLeastTiledElements;
    };
    return padded_bytes <= Col2imKernel::kMostScratchBytes &&
           std::ranges::all_of(whole_.batches, is_long);
  }

  // Takes as many images at a time as the scratch memory holds.
  absl::Status Run(Stream& stream, const ImageBatch& batch, Cache& cache) {
    const auto [begin, end] = whole_.batches.Share(batch.images);
    if (begin == end) return absl::OkStatus();
    const int64_t padded_bytes = first_.map.image_elements() * SizeOf(first_.to);
    const int64_t rounds = CeilDiv(end - begin, Col2imKernel::kMostScratchBytes / padded_bytes);
    const int64_t at_once = CeilDiv(end - begin, rounds);
    ASSIGN_OR_RETURN(const Buffer sums, stream.Scratch(at_once * padded_bytes));
    const int bytes = SizeOf(whole_.from);
    for (int64_t first = begin; first < end; first += at_once) {
      const int64_t images = std::min(at_once, end - first);
      const auto* from =
          static_cast<const std::byte*>(batch.from) + first * whole_.map.patch_elements() * bytes;
      auto* to = static_cast<std::byte*>(batch.to) + first * whole_.map.image_elements() * bytes;
      first_.batches = {.rows = {{from, sums.data(), images}}, .count = 1};
      second_.batches = {.rows = {{sums.data(), to, images}}, .count = 1};
      RETURN_IF_ERROR(FoldWithSlabs(stream, first_, cache));
      RETURN_IF_ERROR(FoldDirectly(stream, second_, std::array{WholeImage(whole_.map)}));
    }
    return absl::OkStatus();
  }

 private:
  const Folding& whole_;
  Folding first_;
  Folding second_;
};

// The time that each way takes for an image cell, in bytes of memory traffic. Fitted on an H100.
struct Costs {
  double with_slabs;
  double direct;
  double two_foldings;
};

Costs CostsOf(const Folding& folding) {
  constexpr double kFindingWindows = 24;
  const WindowMap& map = folding.map;
  const auto cells = static_cast<double>(map.cells());
  const double sum_bytes = std::max(SizeOf(folding.from), 4);
  const double patches = sum_bytes * static_cast<double>(map.taps() * map.windows()) / cells;
  const bool coalesces = map.channels_last
                             ? map.layout == PatchLayout::kRowsChannelsLast || map.channels <= 4
                             : map.layout == PatchLayout::kColumns;
  const double direct = patches * (coalesces ? 1 : 1.5) + kFindingWindows;
  const double march = patches + sum_bytes;
  // A slab across the rows wastes most of each cache line, unless channels fill it.
  const double slabs =
      (1 - static_cast<double>(LoneCells(map).cells()) / cells) * (map.channels_last ? 1 : 3);
  return {march + slabs * direct, direct, march + kFindingWindows};
}

absl::Status Fold(Stream& stream, const Col2imKernel& kernel, Cache& cache) {
  const Folding folding = {kernel.map, kernel.dtype, kernel.dtype, kernel.batches};
  const Costs costs = CostsOf(folding);
  if (costs.two_foldings < std::min(costs.with_slabs, costs.direct)) {
    if (TwoFoldings two(folding); two.Fits()) {
      for (const ImageBatch& batch : kernel.batches) RETURN_IF_ERROR(two.Run(stream, batch, cache));
      return absl::OkStatus();
    }
  }
  if (costs.with_slabs < costs.direct) return FoldWithSlabs(stream, folding, cache);
  return FoldDirectly(stream, folding, std::array{WholeImage(folding.map)});
}

}  // namespace

void AddCol2im(Registry& registry) {
  registry.AddKernel<Col2imKernel>(
      [cache = std::make_shared<Cache>()](Stream& stream, const Col2imKernel& kernel) {
        return Fold(stream, kernel, *cache);
      });
}

}  // namespace headrace::cuda
