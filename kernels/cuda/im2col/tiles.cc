#include "kernels/cuda/im2col/tiles.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace headrace::cuda {
namespace {

// Rising sizes that cut `whole` into tiles of nearly equal size.
std::vector<int64_t> Ladder(int64_t whole) {
  constexpr int64_t kLargest = 1 << 16;
  std::vector<int64_t> sizes;
  for (int64_t most = 1; most <= kLargest; most += CeilDiv<int64_t>(most, 4)) {
    const int64_t size = CeilDiv(whole, CeilDiv(whole, most));
    if (sizes.empty() || size > sizes.back()) sizes.push_back(size);
    if (size == whole) break;
  }
  return sizes;
}

// Hill climbing. A move grows one dimension, and may shrink another, or all others in turn, until
// the tile fits.
class TileSearch {
 public:
  TileSearch(const Extents& whole, TileCost cost) : cost_(cost) {
    std::ranges::transform(whole, ladders_.begin(), Ladder);
  }

  std::optional<Extents> Run() {
    if (!Try(best_)) return std::nullopt;
    for (Rungs before = {-1}; std::exchange(before, best_) != best_;) {
      for (int grown = kDimensions - 1; grown >= 0; --grown) {
        const Rungs from = best_;
        const int top = std::ssize(ladders_[grown]) - 1;
        for (const int climb : {1, 2, 3, 6}) {
          if (from[grown] + climb < top) Grow(from, grown, from[grown] + climb);
        }
        if (from[grown] < top) Grow(from, grown, top);
      }
    }
    return TileAt(best_);
  }

 private:
  using Rungs = std::array<int, kDimensions>;

  Extents TileAt(const Rungs& rungs) const {
    Extents tile;
    for (int d = 0; d < kDimensions; ++d) tile[d] = ladders_[d][rungs[d]];
    return tile;
  }

  // Says whether the tile fits.
  bool Try(const Rungs& rungs) {
    const std::optional<double> cost = cost_(TileAt(rungs));
    if (cost.has_value() && *cost < least_cost_) {
      least_cost_ = *cost;
      best_ = rungs;
    }
    return cost.has_value();
  }

  void Grow(Rungs rungs, int grown, int rung) {
    rungs[grown] = rung;
    const bool fits = Try(rungs);
    for (int shrunk = 0; shrunk < kDimensions; ++shrunk) {
      if (shrunk == grown) continue;
      for (Rungs traded = rungs; traded[shrunk]-- > 0 && !Try(traded);) {
      }
    }
    for (int turn = 0; !fits && std::reduce(rungs.begin(), rungs.end()) > rung; ++turn) {
      const int shrunk = turn % kDimensions;
      if (shrunk == grown || rungs[shrunk] == 0) continue;
      --rungs[shrunk];
      if (Try(rungs)) return;
    }
  }

  const TileCost cost_;
  std::array<std::vector<int64_t>, kDimensions> ladders_;
  Rungs best_ = {};
  double least_cost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

PatchArray::PatchArray(const WindowMap& map, int64_t images)
    : extents{images, map.channels}, strides{map.patch_elements(), map.PatchOffset(1, 0, 0)} {
  for (int a = 0; a < WindowMap::kAxes; ++a) {
    extents[kWindow + a] = map.axes[a].windows;
    strides[kWindow + a] = map.WindowStride(a);
    extents[kTap + a] = map.axes[a].kernel;
    strides[kTap + a] = map.TapStride(a);
  }
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int d) { return std::pair(strides[d], d); });
}

std::optional<Extents> SearchTile(const Extents& whole, TileCost cost) {
  return TileSearch(whole, cost).Run();
}

}  // namespace headrace::cuda
