#include "kernels/cuda/im2col/march_tiling.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace headrace::cuda {
namespace {

// Tuned on an H100.
constexpr int64_t kIdleTiles = 200;  // The time lost while the last tiles end.
constexpr int64_t kRunCost = 40;
constexpr int64_t kLatencyCost = 8;

constexpr int64_t kSharedBytes = MarchTiling::kMostSharedBytes;
constexpr int64_t kThreads = MarchTiling::kThreads;

// The most channels, up to four, that a thread can take without leaving any over.
int PlanesOf(int64_t channels) {
  int planes = 4;
  while (channels % planes != 0) --planes;
  return planes;
}

bool IsTrivial(const WindowAxis& axis) {
  return axis.size == 1 && axis.Span(axis.windows) == 1 && axis.pad_low == 0;
}

// The sizes that follow from a tile.
struct Outline {
  int64_t cells[2];
  int64_t columns;
  Extents stage;
  Extents pitches;
  int in_run = 0;  // How many of the innermost dimensions are contiguous.
  int64_t run_length = 1;
  int64_t runs = 1;
  int64_t stage_bytes;
  int64_t carry_bytes;
  int64_t shared_bytes;
};

// A tile's extents across the march are counted in strides, so that every tile meets the windows in
// the same way.
class MarchPlanner {
 public:
  // `march` is kImage, or the dimension of an axis's windows.
  MarchPlanner(const WindowMap& map, const Region& region, int element_bytes, int64_t images,
               int march)
      : map_(map), patches_(map, images), bytes_(element_bytes), march_(march) {
    for (int i = 0; i < 2; ++i) {
      if (march == kWindow + 1 + i) continue;
      across_[i] = map.axes[1 + i];
      begin_[i] = region.first[1 + i];
      size_[i] = region.size[1 + i];
      hits_[i] = AdjointAxis(across_[i], map.pad_mode).MostHits();
      whole_[kWindow + 1 + i] = CeilDiv(size_[i], across_[i].stride);
    }
    if (march == kImage) {
      along_ = {.size = images, .windows = images};
    } else {
      along_ = map.axes[march - kWindow];
      along_begin_ = region.first[march - kWindow];
      along_end_ = along_begin_ + region.size[march - kWindow];
    }
    const int64_t common = std::gcd(along_.stride, along_.dilation);
    cycle_ = along_.stride / common;
    chains_ = along_.dilation / common;
    if (cycle_ >= along_.kernel || chains_ >= along_.windows) {  // No two windows overlap.
      cycle_ = along_.kernel;
      chains_ = 1;
    }
    whole_[kChannel] = map.channels;
    chain_length_ = CeilDiv(along_.windows, chains_);
    tile_ = SearchTile(whole_, [&](const Extents& tile) { return Cost(tile); });
  }

  double cost() const {
    return tile_.has_value() ? *Cost(*tile_) : std::numeric_limits<double>::infinity();
  }

  std::optional<MarchTiling> Build() const {
    if (!tile_.has_value()) return std::nullopt;
    const Extents& tile = *tile_;
    const Outline o = *OutlineOf(tile);
    const int64_t segment = BestSegment(tile, o).steps;
    MarchTiling t = {.across = {BuildAcross(o, 0), BuildAcross(o, 1)},
                     .march = BuildMarch(o, segment)};
    const bool dense = along_.stride == 1 ? along_.windows >= along_.dilation
                                          : along_.dilation == 1 && along_.kernel >= along_.stride;
    t.leaves_gaps = !dense || along_.pad_high() < 0;
    t.in_patches = {map_.patch_elements(), map_.PatchOffset(1, 0, 0)};
    t.in_images = {map_.image_elements(), map_.ImageOffset(1, 0)};
    t.channels_last = map_.channels_last;
    t.planes = PlanesOf(tile[kChannel]);
    t.groups = Divisor(tile[kChannel] / t.planes);
    t.channel_tiles = Divisor(CeilDiv(map_.channels, tile[kChannel]));
    t.last_channel = map_.channels - tile[kChannel];
    t.channel_pitch = o.pitches[kChannel];
    t.columns = Divisor(o.columns);
    t.taps_at_once = TapsAtOnce(t.planes, o);
    t.threads_per_column = ThreadsPerColumn(o);
    t.segments = Divisor(march_ == kImage ? 1 : CeilDiv(chain_length_, segment));
    t.tiles_across =
        int64_t{t.channel_tiles.value()} * t.across[0].tiles.value() * t.across[1].tiles.value();
    for (int i = o.in_run; i < kDimensions; ++i) {
      const int d = patches_.order[i];
      if (o.stage[d] == 1) continue;
      t.across_runs.Add({Divisor(o.stage[d]), patches_.strides[d], static_cast<int>(o.pitches[d])});
    }
    t.runs = o.runs;
    t.run_bytes = o.run_length * bytes_;
    t.chunks_per_run = Divisor(ChunksPerRun(o));
    t.stage_bytes = o.stage_bytes;
    t.carries_at = 2 * o.stage_bytes;
    t.columns_at = t.carries_at + o.carry_bytes;
    t.runs_at = t.columns_at + o.columns * sizeof(Column);
    t.shared_bytes = o.shared_bytes;
    return t;
  }

 private:
  static constexpr int64_t kChunkBytes = MarchTiling::kChunkBytes;

  // How many windows cover a tile of `cells`.
  int64_t Windows(int i, int64_t cells) const {
    const WindowAxis& axis = across_[i];
    const int64_t phase = (begin_[i] + axis.pad_low) % axis.stride;
    const int64_t before = (axis.Span(1) - 1 - phase + axis.stride) / axis.stride - 1;
    return std::clamp<int64_t>(before + (phase + cells - 1) / axis.stride + 1, 1, axis.windows);
  }

  int64_t WarmUp() const { return (along_.kernel - 1) / cycle_; }

  int64_t ChunksPerRun(const Outline& o) const {
    int64_t starts = 0;  // Has the low bits that a run's start can have.
    for (int d = 0; d < kDimensions; ++d) {
      if (o.stage[d] < patches_.extents[d] || patches_.strides[d] >= o.run_length) {
        starts |= patches_.strides[d];
      }
    }
    return CeilDiv(o.run_length * bytes_ + kChunkBytes - std::gcd(starts * bytes_, kChunkBytes),
                   kChunkBytes);
  }

  std::optional<Outline> OutlineOf(const Extents& tile) const {
    Outline o = {.stage = patches_.extents};
    o.stage[kImage] = o.stage[kWindow] = 1;
    o.stage[kChannel] = tile[kChannel];
    for (int i = 0; i < 2; ++i) {
      o.cells[i] = std::min(tile[kWindow + 1 + i] * across_[i].stride, size_[i]);
      o.stage[kWindow + 1 + i] = Windows(i, o.cells[i]);
      if (o.cells[i] > kSharedBytes || hits_[i] > UINT8_MAX) return std::nullopt;
    }
    int64_t bytes = bytes_;
    int64_t reach = 0;
    for (int i = 0; i < kDimensions; ++i) {
      const int d = patches_.order[i];
      const int64_t stride = patches_.strides[d];
      o.pitches[d] = bytes;
      if (o.in_run == i && (o.stage[d] == 1 || stride == o.run_length)) {
        o.in_run = i + 1;
        o.run_length *= o.stage[d];
      } else if (o.stage[d] > 1) {
        // Runs share no chunk, and a pitch of an odd number of chunks spreads them over the banks.
        if (o.runs == 1) o.pitches[d] = ChunksPerRun(o) * kChunkBytes;
        o.pitches[d] += (stride * bytes_ - o.pitches[d]) & (kChunkBytes - 1);
        if (o.pitches[d] % (2 * kChunkBytes) == 0) o.pitches[d] += kChunkBytes;
        o.runs *= o.stage[d];
      }
      bytes = o.pitches[d] * o.stage[d];
      reach += stride * (o.stage[d] - 1);
      if (bytes > kSharedBytes) return std::nullopt;
    }
    const int planes = PlanesOf(tile[kChannel]);
    o.columns = o.cells[0] * o.cells[1] * tile[kChannel] / planes;
    o.stage_bytes = RoundUp(bytes + kChunkBytes, 2 * kChunkBytes);
    o.carry_bytes = RoundUp<int64_t>((along_.kernel - cycle_) * o.columns *
                                         std::bit_ceil<unsigned>(planes) * std::max(bytes_, 4),
                                     sizeof(Column));
    o.shared_bytes =
        2 * o.stage_bytes + o.carry_bytes + o.columns * sizeof(Column) + o.runs * sizeof(Transfer);
    const int64_t image_reach = tile[kChannel] * map_.ImageOffset(1, 0) +
                                o.cells[0] * map_.CellStride(1) + o.cells[1] * map_.CellStride(2);
    if (o.shared_bytes > kSharedBytes || std::max(reach, image_reach) > INT32_MAX) {
      return std::nullopt;
    }
    return o;
  }

  int64_t ThreadsPerColumn(const Outline& o) const {
    int64_t threads = std::clamp<int64_t>(kThreads / o.columns, 1, cycle_);
    while (cycle_ % threads != 0) --threads;
    return threads;
  }

  // For one thread's share of a column.
  double AddingInstructions(int planes, int taps_at_once, const Outline& o) const {
    const int sums = planes * taps_at_once;
    return CeilDiv(along_.kernel, ThreadsPerColumn(o) * taps_at_once) *
           (20 + 15 * taps_at_once + 2 * sums + hits_[0] * (8 + hits_[1] * (4 + 3.3 * sums)));
  }

  int TapsAtOnce(int planes, const Outline& o) const {
    if (planes > 1) return 1;
    return std::ranges::min({1, 3, 4}, {},
                            [&](int taps) { return AddingInstructions(1, taps, o); });
  }

  // Costs are in the time that one byte of memory traffic takes, or about ten instructions.
  double StepCost(const Extents& tile, const Outline& o) const {
    const int planes = PlanesOf(tile[kChannel]);
    const double cells = o.columns * planes * cycle_;
    const bool split_channels = map_.channels_last && tile[kChannel] < map_.channels;
    const bool whole_lines = !split_channels && o.cells[1] == across_[1].size;
    const double piece = (map_.channels_last ? tile[kChannel] : 1) *
                         (split_channels ? 1 : o.cells[1]) * (whole_lines ? o.cells[0] : 1);
    const double bytes =
        o.runs * (o.run_length * bytes_ + kRunCost) + cells * (bytes_ + 48 / piece);
    const int64_t turns = ThreadsPerColumn(o);
    const double per_thread = 25 + AddingInstructions(planes, TapsAtOnce(planes, o), o);
    const double instructions =
        kThreads * 70 + o.runs * ChunksPerRun(o) * 22 + RoundUp(o.columns * turns, 32) * per_thread;
    // One thread's work is a chain, which few other blocks are there to hide.
    const double latency = CeilDiv(o.columns * turns, kThreads) * per_thread * kLatencyCost;
    return bytes + instructions / 10 + latency;
  }

  struct Segment {
    int64_t steps;
    double cost;  // Of the whole job.
  };

  // Short segments repeat the set-up, and long ones leave the GPU idle while the last ones end.
  Segment BestSegment(const Extents& tile, const Outline& o) const {
    double chains = march_ == kImage ? 1 : patches_.extents[kImage] * chains_;
    for (int d = 0; d < kDimensions; ++d) chains *= CeilDiv(whole_[d], tile[d]);
    const double step = StepCost(tile, o);
    const double set_up = kThreads * 30 + o.columns * 15 + o.runs * 5 + 4000;
    const double ideal =
        std::sqrt(chains * chain_length_ * (WarmUp() + set_up / step) / kIdleTiles);
    const auto segments = std::max<int64_t>(std::llround(chain_length_ / std::max(ideal, 1.0)), 1);
    const int64_t steps = CeilDiv(chain_length_, segments);
    return {steps, (chains * CeilDiv(chain_length_, steps) + kIdleTiles) *
                       ((steps + (segments > 1 ? WarmUp() : 0)) * step + set_up)};
  }

  std::optional<double> Cost(const Extents& tile) const {
    const std::optional<Outline> outline = OutlineOf(tile);
    if (!outline.has_value()) return std::nullopt;
    return BestSegment(tile, *outline).cost;
  }

  MarchTiling::Across BuildAcross(const Outline& o, int i) const {
    const WindowAxis& axis = across_[i];
    const AdjointAxis adjoint(axis, map_.pad_mode);
    const int window = kWindow + 1 + i;
    const int tap = kTap + 1 + i;
    return {.adjoint = adjoint,
            .begin = static_cast<int>(begin_[i]),
            .end = static_cast<int>(begin_[i] + size_[i]),
            .cells = Divisor(o.cells[i]),
            .tiles = Divisor(CeilDiv(size_[i], o.cells[i])),
            .stride = Divisor(axis.stride),
            .behind = static_cast<int>(axis.Span(1) - 1 - axis.pad_low),
            .last_window = static_cast<int>(axis.windows - o.stage[window]),
            .window_pitch = static_cast<int>(o.pitches[window]),
            .tap_pitch = static_cast<int>(o.pitches[tap]),
            .hit_pitch = static_cast<int>(std::min(adjoint.window_step(), o.stage[window]) *
                                              o.pitches[window] -
                                          adjoint.tap_step() * o.pitches[tap]),
            .window_stride = patches_.strides[window],
            .cell_stride = map_.CellStride(1 + i)};
  }

  MarchTiling::March BuildMarch(const Outline& o, int64_t segment) const {
    const bool over_images = march_ == kImage;
    return {.over_images = over_images,
            .windows = static_cast<int>(along_.windows),
            .taps = static_cast<int>(along_.kernel),
            .stride = static_cast<int>(along_.stride),
            .dilation = static_cast<int>(along_.dilation),
            .pad_low = static_cast<int>(along_.pad_low),
            .begin = along_begin_,
            .end = along_end_,
            .cycle = static_cast<int>(cycle_),
            .chains = Divisor(chains_),
            .segment = static_cast<int>(segment),
            .warm_up = static_cast<int>(WarmUp()),
            .tap_pitch = over_images ? 0 : static_cast<int>(o.pitches[march_ - kWindow + kTap]),
            .window_stride = patches_.strides[march_],
            .cell_stride = over_images ? map_.image_elements() : map_.CellStride(march_ - kWindow)};
  }

  const WindowMap& map_;
  const PatchArray patches_;
  const int bytes_;
  const int march_;

  WindowAxis along_;
  int along_begin_ = 0;
  int along_end_ = INT32_MAX;
  int64_t cycle_;
  int64_t chains_;
  int64_t chain_length_;

  WindowAxis across_[2];
  int64_t begin_[2] = {0, 0};
  int64_t size_[2] = {1, 1};
  int64_t hits_[2] = {1, 1};

  Extents whole_ = {1, 1, 1, 1, 1, 1, 1, 1};
  std::optional<Extents> tile_;
};

}  // namespace

std::optional<MarchTiling> ChooseMarchTiling(const WindowMap& map, const Region& region,
                                             int element_bytes, int64_t images) {
  const auto plan = [&](int march) {
    return MarchPlanner(map, region, element_bytes, images, march);
  };
  if (!IsTrivial(map.axes[0])) return plan(kWindow).Build();
  const MarchPlanner down = plan(kWindow + 1);
  const MarchPlanner over_images = plan(kImage);
  return (down.cost() < over_images.cost() ? down : over_images).Build();
}

}  // namespace headrace::cuda
