#include "kernels/solve/grid/null_space.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::grid {
namespace {

static_assert(sizeof(Span) == NullSpace::kTableBytes);

// Connected regions, by union-find over runs: free cells that are linked one after another in x.
class Regions {
 public:
  Regions(const Lattice& lattice, std::span<const uint8_t> ties) : lattice_(lattice), ties_(ties) {
    const int lines = lattice.size[0] * lattice.size[1];
    for (int line = 0; line < lines; ++line) AddRuns(line);
    first_run_.push_back(static_cast<int>(runs_.size()));
    for (int line = 0; line < lines; ++line) {
      const Point p = {{line / lattice.size[1], line % lattice.size[1]}};
      JoinLines(0, line, lattice.Step(p, 0, 1) * lattice.size[1] + p[1]);
      JoinLines(1, line, p[0] * lattice.size[1] + lattice.Step(p, 1, 1));
    }
  }

  // Those of the regions that have no ground.
  std::vector<Span> FloatingSpans() {
    // A region's root is its earliest run, so each gets its place before its other runs come up.
    std::vector<Span> regions(runs_.size());
    for (int i = 0; i < std::ssize(runs_); ++i) {
      Span& region = regions[Root(i)];
      region.region_cells += runs_[i].end - runs_[i].begin;
      region.end += CeilDiv(runs_[i].end - runs_[i].begin, Span::kMostCells);
    }
    std::vector<Span> spans;
    std::vector<int> next(runs_.size());
    for (int i = 0; i < std::ssize(runs_); ++i) {
      const int root = Root(i);
      if (runs_[root].grounded) continue;
      Span& region = regions[root];
      if (root == i) {
        next[root] = region.first = static_cast<int>(spans.size());
        region.end += region.first;
        spans.resize(region.end);
      }
      for (region.begin = runs_[i].begin; region.begin < runs_[i].end;
           region.begin += region.cells) {
        region.cells = std::min(Span::kMostCells, runs_[i].end - region.begin);
        spans[next[root]++] = region;
      }
    }
    return spans;
  }

 private:
  struct Run {
    int begin;
    int end;
    int parent;
    bool grounded;  // For a root, of its whole region.
  };

  bool Linked(int cell, int axis) const { return (ties_[cell] >> axis & 1) != 0; }

  void AddRuns(int line) {
    const auto first = static_cast<int>(runs_.size());
    first_run_.push_back(first);
    const int end = (line + 1) * lattice_.size[kX];
    for (int cell = line * lattice_.size[kX]; cell < end; ++cell) {
      if ((ties_[cell] & kHeldTie) != 0) continue;
      const int begin = cell;
      int all = ties_[cell];
      while (cell + 1 < end && Linked(cell, kX)) all |= ties_[++cell];
      runs_.push_back({begin, cell + 1, static_cast<int>(runs_.size()), (all & kGroundTie) != 0});
    }
    if (Linked(end - 1, kX)) Join(first, static_cast<int>(runs_.size()) - 1);
  }

  // Neighbours that both conduct are linked, so one cell speaks for the overlap of two runs.
  void JoinLines(int axis, int line, int next_line) {
    if (next_line == line) return;
    const int apart = (next_line - line) * lattice_.size[kX];
    int a = first_run_[line];
    int b = first_run_[next_line];
    while (a < first_run_[line + 1] && b < first_run_[next_line + 1]) {
      const int begin = std::max(runs_[a].begin, runs_[b].begin - apart);
      const int end = std::min(runs_[a].end, runs_[b].end - apart);
      if (begin < end && Linked(begin, axis)) Join(a, b);
      ++(runs_[a].end == end ? a : b);
    }
  }

  int Root(int run) {
    while (runs_[run].parent != run) {
      runs_[run].parent = runs_[runs_[run].parent].parent;
      run = runs_[run].parent;
    }
    return run;
  }

  void Join(int a, int b) {
    const auto [root, other] = std::minmax({Root(a), Root(b)});
    runs_[other].parent = root;
    runs_[root].grounded |= runs_[other].grounded;
  }

  const Lattice lattice_;
  const std::span<const uint8_t> ties_;
  std::vector<Run> runs_;
  std::vector<int> first_run_;  // Of each line, and then their count.
};

}  // namespace

NullSpace NullSpace::Whole(const Lattice& lattice) {
  NullSpace null_space;
  null_space.cells_ = lattice.cells();
  null_space.whole_ = true;
  return null_space;
}

absl::StatusOr<NullSpace> NullSpace::OfRegions(Stream& stream, const Lattice& lattice,
                                               std::span<const uint8_t> ties) {
  NullSpace null_space;
  const std::vector<Span> spans = Regions(lattice, ties).FloatingSpans();
  if (spans.empty()) return null_space;
  null_space.cells_ = lattice.cells();
  for (const Span& span : spans) {
    null_space.most_spans_ = std::max<int64_t>(null_space.most_spans_, span.end - span.first);
  }
  const absl::string_view bytes(reinterpret_cast<const char*>(spans.data()),
                                spans.size() * sizeof(Span));
  ASSIGN_OR_RETURN(null_space.spans_, stream.Allocate(std::ssize(bytes)));
  stream.Write(absl::Cord(bytes), null_space.spans_.data());
  return null_space;
}

absl::Status NullSpace::Remove(Stream& stream, Systems systems, double* v, bool counts) const {
  const int64_t count = whole_ ? 1 : spans_.size() / kTableBytes;
  ASSIGN_OR_RETURN(const Buffer sums, stream.AllocatePacked(systems.count * count * kSumBytes));
  if (whole_) {
    const Extent extent = {.systems = systems.count, .columns = cells_};
    stream.Launch(
        MeasureWholeMean{extent, counts ? systems.states : nullptr, v, sums.as<double>()});
    stream.Launch(SubtractWholeMean{extent, sums.as<double>(), v});
    return absl::OkStatus();
  }
  const SpanSums table = {spans_.as<Span>(), count, sums.as<double>()};
  const Extent extent = {.systems = systems.count, .columns = count};
  stream.Launch(SumSpans{extent, table, cells_, v});
  for (int64_t stride = 1; stride < most_spans_; stride *= MergeSpanSums::kFanIn) {
    stream.Launch(MergeSpanSums{extent, table, stride});
  }
  if (counts) stream.Launch(MeasureRegionMeans{extent, table, systems.states});
  stream.Launch(SubtractRegionMeans{
      {.systems = systems.count, .rows = count, .columns = Span::kMostCells}, table, cells_, v});
  return absl::OkStatus();
}

}  // namespace headrace::grid
