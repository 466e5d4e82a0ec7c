#include "kernels/cuda/im2col/box_tiling.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "absl/container/inlined_vector.h"

namespace headrace::cuda {
namespace {

// Tuned on an H100.
constexpr int64_t kTileBytes = 96 << 10;
constexpr int64_t kSharedBytes = 28 << 10;
constexpr int64_t kLongestPeriod = 1024;
constexpr int64_t kLongRunBytes = 2 << 10;
constexpr int64_t kIdleTiles = 300;  // The time lost while the last tiles end.
constexpr int64_t kInstructionsPerByte = 12;

constexpr int kLineBytes = BoxTiling::kLineBytes;

// A box's dimensions are a tile's, with steps for windows and phases for taps.
constexpr int kStep = kWindow;
constexpr int kPhase = kTap;

// The sizes that follow from a tile.
struct Outline {
  Extents tile;
  Extents box;
  int64_t steps_per_cycle[WindowMap::kAxes];  // How far a tap is from the last one in its phase.
  int64_t lines = 1;
  int64_t columns = 1;

  // The tile's dimensions that are longer than 1, innermost first. The first `in_period` make up a
  // period, and the first `in_run` a run.
  absl::InlinedVector<int, kDimensions> order;
  size_t in_period = 0;
  size_t in_run = 0;
  int64_t period = 1;
  int64_t run_length = 1;
  int64_t runs = 1;
};

// How many passes shared memory needs to serve `offsets` together.
int BankPasses(std::span<int> offsets, int element_bytes) {
  const int width = std::max(element_bytes, 4);
  for (int& offset : offsets) offset /= width;
  std::ranges::sort(offsets);
  int load[32] = {};
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (i == 0 || offsets[i] != offsets[i - 1]) ++load[offsets[i] % (kLineBytes / width)];
  }
  return std::ranges::max(load);
}

class BoxPlanner {
 public:
  BoxPlanner(const WindowMap& map, int element_bytes, int64_t images)
      : map_(map), patches_(map, images), bytes_(element_bytes), word_(WordElements(bytes_)) {
    for (int a = 0; a < WindowMap::kAxes; ++a) {
      const int64_t common = std::gcd(map.axes[a].stride, map.axes[a].dilation);
      cycle_[a] = map.axes[a].stride / common;
      steps_per_cycle_[a] = map.axes[a].dilation / common;
    }
  }

  std::optional<BoxTiling> Choose() const {
    const std::optional<Extents> tile =
        SearchTile(patches_.extents, [&](const Extents& t) { return Cost(t); });
    if (!tile.has_value()) return std::nullopt;
    const Outline outline = OutlineOf(*tile);
    return SpreadOverBanks(outline);
  }

 private:
  Outline OutlineOf(const Extents& tile) const {
    Outline outline = {.tile = tile, .box = tile};
    for (int a = 0; a < WindowMap::kAxes; ++a) {
      // Taps share a phase only if their windows then overlap.
      const bool shared = cycle_[a] < tile[kTap + a] && steps_per_cycle_[a] < tile[kWindow + a];
      outline.steps_per_cycle[a] = shared ? steps_per_cycle_[a] : 0;
      if (shared) {
        outline.box[kPhase + a] = cycle_[a];
        outline.box[kStep + a] += (tile[kTap + a] - 1) / cycle_[a] * steps_per_cycle_[a];
      }
      (a == 2 ? outline.columns : outline.lines) *=
          outline.box[kPhase + a] * outline.box[kStep + a];
    }
    (map_.channels_last ? outline.columns : outline.lines) *= tile[kChannel];
    outline.lines *= tile[kImage];
    FindRuns(outline);
    return outline;
  }

  // Takes the shortest period that gives long runs, or else the longest runs to be had.
  void FindRuns(Outline& outline) const {
    for (const int d : patches_.order) {
      if (outline.tile[d] > 1) outline.order.push_back(d);
    }
    int64_t length = 1;
    for (size_t i = 0; i < outline.order.size(); ++i) {
      const int d = outline.order[i];
      if (patches_.strides[d] != length || length > kLongestPeriod) break;
      length *= outline.tile[d];
      const bool even = d < kTap || outline.box[d] == 1 || outline.box[d] == outline.tile[d];
      if (!even && length > kLongestPeriod) break;
      outline.in_period = even ? i : i + 1;
      outline.period = even ? patches_.strides[d] : length;
      outline.in_run = i + 1;
      outline.run_length = length;
      if (even && length * bytes_ >= kLongRunBytes) break;
    }
    for (size_t i = outline.in_run; i < outline.order.size(); ++i) {
      outline.runs *= outline.tile[outline.order[i]];
    }
  }

  int64_t TableBytes(const Outline& outline) const {
    return outline.runs * sizeof(Walk::Place) +
           RoundUp(outline.lines, BoxTiling::kLoadsAtOnce) * sizeof(Transfer) +
           WordRows(outline) * word_ * word_ * sizeof(uint16_t);
  }

  // The table goes on past the period, so that a thread's words need only one look-up of it.
  int64_t WordRows(const Outline& outline) const {
    return CeilDiv(outline.period, word_) + 32 * (BoxTiling::kWordsAtOnce - 1);
  }

  // The instructions that loading the box takes, in either way.
  static int64_t LoadInstructions(const Outline& o, bool along_x) {
    constexpr int kAtOnce = BoxTiling::kLoadsAtOnce;
    if (!along_x) {
      return CeilDiv(o.lines, kAtOnce) * o.columns * 80 +
             std::max<int64_t>(o.columns, BoxTiling::kThreads) * 50;
    }
    return o.lines * o.columns / o.box[kStep + 2] * CeilDiv(o.box[kStep + 2], kAtOnce) * 130;
  }

  // The largest power of two, up to a cache line, that every run's address is a multiple of.
  int64_t RunAlignment(const Outline& outline) const {
    int64_t elements = outline.run_length;
    for (int d = 0; d < kDimensions; ++d) {
      if (patches_.strides[d] >= outline.run_length) elements |= patches_.strides[d];
    }
    return std::gcd(elements * bytes_, kLineBytes);
  }

  int64_t PiecesPerRun(const Outline& outline) const {
    return CeilDiv(outline.run_length * bytes_, 32 * BoxTiling::kWordsAtOnce * word_ * bytes_);
  }

  // In the time that one byte of memory traffic takes.
  std::optional<double> Cost(const Extents& tile) const {
    double tiles = 1;
    double tile_bytes = bytes_;
    for (int d = 0; d < kDimensions; ++d) {
      tiles *= CeilDiv(patches_.extents[d], tile[d]);
      tile_bytes *= tile[d];
    }
    const int64_t reach = map_.channels_last || tile[kImage] > 1
                              ? tile[kImage] * map_.image_elements()
                              : tile[kChannel] * map_.cells();
    if (tile_bytes > kTileBytes || reach > INT32_MAX) return std::nullopt;
    const Outline o = OutlineOf(tile);
    const int64_t box_bytes = o.lines * o.columns * bytes_;
    if (box_bytes + TableBytes(o) > kSharedBytes) return std::nullopt;

    // A store that fills part of a sector has the rest read from memory.
    const int64_t alignment = RunAlignment(o);
    const double stored = tile_bytes + o.runs * (alignment < 32 ? 128 : alignment < 128 ? 48 : 24);
    const bool split_channels = map_.channels_last && tile[kChannel] < map_.channels;
    const int64_t segments = o.lines * (split_channels ? o.columns / tile[kChannel] : 1);
    const double skipped = std::max<double>(
        0, std::min<double>(map_.axes[2].stride, 32.0 / bytes_) / o.box[kPhase + 2] - 1);
    const double loaded = box_bytes * (1 + (map_.channels_last ? 0 : skipped)) + segments * 32;

    const double instructions =
        BoxTiling::kThreads * 200 + (o.lines + o.runs + WordRows(o) * word_) * 60 +
        std::min(LoadInstructions(o, false), LoadInstructions(o, true)) +
        o.runs * 32 *
            ((alignment < kLineBytes ? 55 : 30) +
             PiecesPerRun(o) * (18 + BoxTiling::kWordsAtOnce * (3 + 3 * word_)));
    return (tiles + kIdleTiles) * (stored + loaded / 2 + instructions / kInstructionsPerByte);
  }

  // The box's dimensions, innermost first, so that neighbours in the patches are neighbours there.
  std::array<int, kDimensions> BoxOrder() const {
    switch (map_.layout) {
      case PatchLayout::kColumns:
        return {kStep + 2, kStep + 1, kStep, kPhase + 2, kPhase + 1, kPhase, kChannel, kImage};
      case PatchLayout::kRows:
        return {kPhase + 2, kStep + 2, kPhase + 1, kStep + 1, kPhase, kStep, kChannel, kImage};
      case PatchLayout::kRowsChannelsLast: break;
    }
    return {kChannel, kPhase + 2, kStep + 2, kPhase + 1, kStep + 1, kPhase, kStep, kImage};
  }

  // `gaps` are the bytes left free after each slice of each of the box's dimensions.
  BoxTiling Build(const Outline& o, const Extents& gaps) const {
    int pitch[kDimensions];
    int64_t box_bytes = bytes_;
    for (const int d : BoxOrder()) {
      pitch[d] = box_bytes + gaps[d];
      box_bytes = pitch[d] * o.box[d];
    }
    BoxTiling t = {
        .tiles_per_image = 1,
        .channel_tiles_first = map_.channels_last || map_.layout != PatchLayout::kColumns,
        .pad_mode = map_.pad_mode,
        .column_channels = Divisor(map_.channels_last ? o.tile[kChannel] : 1),
        .line_channels = Divisor(map_.channels_last ? 1 : o.tile[kChannel]),
        .period = Divisor(o.period)};
    for (int d = 0; d < kDimensions; ++d) {
      t.tile[d] = o.tile[d];
      t.patch_strides[d] = patches_.strides[d];
      if (d == kImage) continue;
      t.last_start[d] = patches_.extents[d] - o.tile[d];
      t.tile_count[d] = Divisor(CeilDiv(patches_.extents[d], o.tile[d]));
      t.tiles_per_image *= t.tile_count[d].value();
    }
    for (int a = 0; a < WindowMap::kAxes; ++a) {
      const WindowAxis& axis = map_.axes[a];
      t.axes[a] = {.size = static_cast<int>(axis.size),
                   .stride = static_cast<int>(axis.stride),
                   .dilation = static_cast<int>(axis.dilation),
                   .pad_low = static_cast<int>(axis.pad_low),
                   .cell_stride = static_cast<int>(map_.CellStride(a)),
                   .phases = Divisor(o.box[kPhase + a]),
                   .steps = Divisor(o.box[kStep + a]),
                   .phase_pitch = pitch[kPhase + a],
                   .step_pitch = pitch[kStep + a]};
    }
    AddLoads(o, t);
    t.lines_per_image = o.lines / o.tile[kImage];
    t.image_elements = map_.image_elements();
    t.image_stride = o.tile[kImage] > 1 ? map_.image_elements() : 0;
    t.image_pitch = pitch[kImage];
    t.channel_stride = map_.ImageOffset(1, 0);
    t.channel_pitch = pitch[kChannel];
    AddRuns(o, pitch, t);

    t.runs_at = RoundUp<int64_t>(box_bytes, 16);
    t.lines_at = t.runs_at + o.runs * sizeof(Walk::Place);
    t.words_at = t.lines_at + RoundUp(o.lines, BoxTiling::kLoadsAtOnce) * sizeof(Transfer);
    t.shared_bytes = t.runs_at + TableBytes(o);
    return t;
  }

  void AddLoads(const Outline& o, BoxTiling& t) const {
    t.along_x = LoadInstructions(o, true) < LoadInstructions(o, false);
    t.steps_apart = CeilDiv(o.box[kStep + 2], t.along_x ? BoxTiling::kLoadsAtOnce : 1);
    t.columns = Divisor(o.columns / o.box[kStep + 2] * t.steps_apart);
    t.threads_per_column = std::max(BoxTiling::kThreads / t.columns.value(), 1);
    const WindowAxis& x = map_.axes[2];
    const int64_t span =
        (o.box[kStep + 2] - 1) * x.stride + (o.box[kPhase + 2] - 1) * x.dilation + 1;
    const int64_t line_elements = std::min(span, x.size) * map_.CellStride(2);
    t.prefetch = line_elements <= o.columns * 5 / 4;
    if (t.prefetch) {
      t.prefetches_per_line = Divisor(CeilDiv(line_elements * bytes_, kLineBytes) + 1);
    }
  }

  void AddRuns(const Outline& o, const int (&pitch)[kDimensions], BoxTiling& t) const {
    for (size_t i = 0; i < o.order.size(); ++i) {
      const int d = o.order[i];
      Walk::Digit digit = {Divisor(o.tile[d]), patches_.strides[d], pitch[d]};
      if (d >= kTap) {
        digit.cycle = Divisor(o.box[d]);
        digit.jump = o.steps_per_cycle[d - kTap] * pitch[kStep + d - kTap] - o.box[d] * pitch[d];
      }
      (i < o.in_run ? t.within_run : t.across_runs).Add(digit);
    }
    t.period_pitch = o.in_period < o.in_run ? t.within_run(o.period).shared : 0;
    t.word_rows = WordRows(o);
    t.run_spans_images = o.tile[kImage] > 1 && o.in_run == o.order.size();
    t.run_length = o.run_length / (t.run_spans_images ? o.tile[kImage] : 1);
    t.runs = o.runs / (t.run_spans_images ? 1 : o.tile[kImage]);
    const int64_t to_balance = BoxTiling::kWarps / std::gcd(o.runs, BoxTiling::kWarps);
    t.warps_per_run_log2 = std::bit_width<uint64_t>(std::min(to_balance, PiecesPerRun(o))) - 1;
  }

  // The passes through shared memory for each 32 elements stored, from a sample of the warps.
  double Conflicts(const BoxTiling& t, const Outline& o) const {
    constexpr int kSamples = 6;
    const int lanes = kLineBytes / (word_ * bytes_);
    const int64_t box_elements = o.lines * o.columns;
    const double loads_per_store = 1.0 * box_elements / (o.runs * o.run_length);
    double passes = 0;
    int offsets[32];
    for (int sample = 0; sample < kSamples; ++sample) {
      const int start = sample * 7919;
      for (int lane = 0; lane < lanes; ++lane) {
        offsets[lane] = t.within_run((start + lane * word_) % o.run_length).shared;
      }
      passes += BankPasses({offsets, offsets + lanes}, bytes_);
      for (int lane = 0; lane < lanes; ++lane) {
        offsets[lane] = t.Column(0, start + lane).shared;
      }
      passes += BankPasses({offsets, offsets + lanes}, bytes_) * loads_per_store;
    }
    return passes / kSamples;
  }

  // Widens the box's pitches, one after another, until threads seldom meet in a bank.
  BoxTiling SpreadOverBanks(const Outline& o) const {
    Extents gaps = {};
    BoxTiling best = Build(o, gaps);
    double fewest = Conflicts(best, o);
    const int width = std::max(bytes_, 4);
    for (const int d : BoxOrder()) {
      if (o.box[d] == 1) continue;
      for (Extents wider = gaps; (wider[d] += width) < kLineBytes;) {
        const BoxTiling tiling = Build(o, wider);
        if (tiling.shared_bytes > kSharedBytes * 5 / 4) break;
        if (const double conflicts = Conflicts(tiling, o); conflicts < 0.95 * fewest) {
          fewest = conflicts;
          best = tiling;
          gaps = wider;
        }
      }
    }
    return best;
  }

  const WindowMap& map_;
  const PatchArray patches_;
  const int bytes_;
  const int word_;
  int64_t cycle_[WindowMap::kAxes];  // Taps this far apart lie whole strides apart.
  int64_t steps_per_cycle_[WindowMap::kAxes];
};

}  // namespace

std::optional<BoxTiling> ChooseBoxTiling(const WindowMap& map, int element_bytes, int64_t images) {
  // A box reaches at most a stride past the last window.
  const auto too_long = [](const WindowAxis& axis) {
    return std::max(2 * axis.size, axis.Span(axis.windows + 1)) > INT32_MAX;
  };
  if (map.cells() == 0 || map.channels > INT32_MAX || std::ranges::any_of(map.axes, too_long)) {
    return std::nullopt;
  }
  return BoxPlanner(map, element_bytes, images).Choose();
}

}  // namespace headrace::cuda
