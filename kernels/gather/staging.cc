#include "kernels/gather/staging.h"

#include <algorithm>
#include <bit>
#include <set>

#include "kernels/core/status.h"
#include "kernels/gather/limits.h"
#include "kernels/gather/lowering.h"

namespace headrace::gather {
namespace {

using Kind = Instruction::Kind;

constexpr int kVectorBytes = 16;
constexpr int kMaxWidth = 8;

// What a load from anywhere in an array moves, if the array is too large to be cached.
constexpr int kScatteredLoadBytes = 32;
constexpr int64_t kCachedBytes = 32 << 20;

// With fewer keys than one for this many elements, too few share a cache line to repay binning.
constexpr int64_t kSparsestLookup = 16;

int Log2(int64_t n) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max<int64_t>(n, 1)))) - 1;
}

// int32 if all positions fit it, with room for a thread to step past the last.
DType IndexDType(const Graph& graph) {
  for (int node = 0; node < graph.size(); ++node) {
    int64_t span = 1;
    for (const int64_t size : graph[node].shape) span *= std::max<int64_t>(size, 1);
    if (span > INT32_MAX - (1 << 16)) return DType::kInt64;
  }
  return DType::kInt32;
}

bool HasUnrolledReduction(const Graph& graph) {
  for (int node = 0; node < graph.size(); ++node) {
    const std::vector<AxisMap>& axes = graph[node].axes;
    if (std::ranges::count(axes, AxisMap::Kind::kFixed, &AxisMap::kind) > 0) return true;
  }
  return false;
}

class StageBuilder {
 public:
  StageBuilder(const Graph& graph, Partition& partition, const Partition::Part& part)
      : graph_(graph),
        partition_(partition),
        part_(part),
        root_(graph[part.nodes[0]]),
        reduces_(part.makes_home && root_.kind == Node::Kind::kReduction),
        domain_(reduces_ ? graph[root_.operands[0]] : root_),
        reduces_rows_(reduces_ && domain_.rank() > 0 && root_.Reduces(domain_.rank() - 1)) {}

  Stage Build(DType index_dtype) {
    Stage stage = Lower(graph_, partition_, part_, {index_dtype});
    stage.lookup = FindLookup(stage);
    const Traversal traversal =
        stage.lookup.has_value() ? Traversal{index_dtype} : ChooseTraversal(stage);
    if (traversal.width > 1) stage = Lower(graph_, partition_, part_, traversal);

    stage.job.positions = domain_.elements() / stage.width;
    const int row_axis = domain_.rank() - 1 - int{traversal.whole_rows && !reduces_};
    if (row_axis >= 0) {
      stage.job.row = domain_.shape[row_axis] / (row_axis + 1 < domain_.rank() ? 1 : stage.width);
    }
    if (reduces_) ShareOutReduction(stage);
    stage.step_work = StepWork(stage);
    return stage;
  }

 private:
  // `single` is the stage with one lane.
  Traversal ChooseTraversal(const Stage& single) const {
    const DType index_dtype = single.index_dtype;
    if (domain_.rank() == 0 || (reduces_rows_ && root_.operands.size() > 1)) return {index_dtype};
    const int64_t row = domain_.shape.back();
    // One thread for a whole short row shares what the row's elements have in common.
    if (row > 1 && row <= kMaxUnrolled && !reduces_rows_ &&
        domain_.elements() >= graph_.thresholds().unrolled_elements &&
        (reduces_ || HasUnrolledReduction(graph_))) {
      return {index_dtype, static_cast<int>(row), true};
    }
    if (domain_.elements() < graph_.thresholds().vector_elements) return {index_dtype};
    const Node& streamed = reduces_ ? LargestArray(single) : root_;
    int width = std::min(kVectorBytes / SizeOf(streamed.dtype), kMaxWidth);
    while (row % width != 0) width /= 2;
    return {index_dtype, width};
  }

  // Of those that the stage loads from; or else what it walks.
  const Node& LargestArray(const Stage& stage) const {
    const Node* largest = nullptr;
    for (const Instruction& instruction : stage.code) {
      if (instruction.kind != Kind::kLoad) continue;
      const Node& array = ArrayOf(stage, instruction);
      if (largest == nullptr || array.bytes() > largest->bytes()) largest = &array;
    }
    return largest == nullptr ? domain_ : *largest;
  }

  // The array that an instruction loads from.
  const Node& ArrayOf(const Stage& stage, const Instruction& load) const {
    const auto address =
        std::ranges::find(stage.addresses, load.immediate, &std::pair<int, Place>::first);
    const auto& homes = partition_.homes;
    return graph_[static_cast<int>(std::ranges::find(homes, address->second) - homes.begin())];
  }

  // For each instruction, whether it depends on what an earlier one loaded.
  static std::vector<bool> DependsOnData(const Stage& stage) {
    std::vector<bool> depends;
    depends.reserve(stage.code.size());
    for (const Instruction& instruction : stage.code) {
      depends.push_back(std::ranges::any_of(instruction.inputs(), [&](int operand) {
        return depends[operand] || stage.code[operand].kind == Kind::kLoad;
      }));
    }
    return depends;
  }

  std::optional<Lookup> FindLookup(const Stage& stage) const {
    if (reduces_ || part_.destinations.size() != 1 ||
        domain_.elements() < graph_.thresholds().binned_elements) {
      return std::nullopt;
    }
    const std::vector<bool> indirect = DependsOnData(stage);
    Lookup lookup;
    std::set<int> sources;  // By the words of their addresses.
    for (int i = 0; i < std::ssize(stage.code); ++i) {
      const Instruction& instruction = stage.code[i];
      const bool loads = instruction.kind == Kind::kLoad;
      const bool placed = std::ranges::any_of(instruction.inputs(), [&](int operand) {
        return stage.code[operand].kind == Kind::kPosition;
      });
      if (placed && instruction.kind != Kind::kCheck) {
        if (!loads || !IsInteger(instruction.dtype) || lookup.key >= 0) return std::nullopt;
        lookup.key = i;
      }
      if (!loads || !indirect[i]) continue;
      const Node& array = ArrayOf(stage, instruction);
      if (sources.empty()) lookup.extent = array.elements();
      if (sources.insert(instruction.immediate).second && array.shape == Shape{lookup.extent}) {
        lookup.source_bytes += array.bytes();
      }
    }
    if (lookup.key < 0 || lookup.extent == 0 ||
        lookup.source_bytes < graph_.thresholds().binned_source_bytes ||
        lookup.extent > std::min<int64_t>(INT32_MAX, domain_.elements() * kSparsestLookup)) {
      return std::nullopt;
    }
    return lookup;
  }

  // The order of additions follows from these numbers, and they from the item's own shapes.
  void ShareOutReduction(Stage& stage) {
    Job& job = stage.job;
    stage.reducer = root_.reducer;
    stage.reduced_dtype = root_.dtype;
    job.fill = root_.immediate;
    job.positions = 1;
    int64_t neighbours = 1;  // Elements from one step to the next.
    for (int axis = 0; axis < domain_.rank(); ++axis) {
      (root_.Reduces(axis) ? job.length : job.positions) *= domain_.shape[axis];
      neighbours = root_.Reduces(axis) ? 1 : neighbours * domain_.shape[axis];
    }
    job.reduces_rows = reduces_rows_;
    stage.folds_lanes = reduces_rows_ && stage.width > 1;
    (reduces_rows_ ? job.length : job.positions) /= stage.width;
    if (root_.operands.size() > 1) {
      stage.offsets = partition_.homes[root_.operands[1]];
      stage.offsets_dtype = graph_[root_.operands[1]].dtype;
      job.segments = root_.shape[0];
      job.offsets_check = partition_.CheckNumber(part_.nodes[0]);
    }
    // A warp's 32 threads read neighbouring elements, and each takes enough steps to be worth it.
    const int side_shift = Log2(neighbours / stage.width);
    job.team_shift = side_shift >= 4 ? 0 : std::min(5 - side_shift, Log2(job.UsualLength() / 6));
    // Ragged segments are mostly far shorter than their mean, and would leave a large team idle.
    if (job.segments >= 0) {
      job.team_shift = std::min(job.team_shift, std::max(Log2(job.UsualLength() / 24), 2));
    }
    // Chunks are short enough to fill a GPU, and long enough that there are few to keep.
    job.first_shift = job.team_shift + std::clamp(Log2(job.positions * job.length) - 20, 6, 12);
    // Each level is a launch. Among segments most of those find nothing to do, so there are fewer.
    job.upper_shift = job.team_shift + (job.segments < 0 ? 4 : 6);
    while (job.length > int64_t{1} << job.Shift(job.levels + 1)) ++job.levels;
    if (job.levels == 0) return;
    stage.partials = partition_.Reserve(job.Partial(job.levels + 1, 0) * stage.kept_lanes() *
                                        kMaxAccumulatorBytes);
  }

  double StepWork(const Stage& stage) const {
    const std::vector<bool> indirect = DependsOnData(stage);
    double work = 1;
    for (size_t i = 0; i < stage.code.size(); ++i) {
      const Instruction& instruction = stage.code[i];
      work += instruction.cost() / 4.0;
      if (instruction.kind != Kind::kLoad) continue;
      const Node& array = ArrayOf(stage, instruction);
      const bool scattered = indirect[i] && array.bytes() > kCachedBytes && array.rank() > 0 &&
                             (array.rank() == 1 || array.shape.back() <= kMaxUnrolled);
      work += scattered ? kScatteredLoadBytes : SizeOf(instruction.dtype);
    }
    for (const int result : stage.results) work += reduces_ ? 1 : SizeOf(stage.code[result].dtype);
    return work;
  }

  const Graph& graph_;
  Partition& partition_;
  const Partition::Part& part_;
  const Node& root_;
  const bool reduces_;
  const Node& domain_;  // Has the shape that the stage walks.
  const bool reduces_rows_;
};

}  // namespace

absl::StatusOr<Program> BuildStages(const Graph& graph, Partition& partition) {
  if (partition.checks.size() > kMaxChecks) {
    return Invalid("expression has ", partition.checks.size(), " indices to check; the limit is ",
                   kMaxChecks);
  }
  if (partition.parts.size() > kMaxStages) {
    return Invalid("expression needs ", partition.parts.size(), " kernels; the limit is ",
                   kMaxStages);
  }
  const DType index_dtype = IndexDType(graph);
  Program program;
  size_t instructions = 0;
  for (const Partition::Part& part : partition.parts) {
    program.push_back(StageBuilder(graph, partition, part).Build(index_dtype));
    instructions += program.back().code.size();
    if (instructions > kMaxInstructions) {
      return Invalid("expression passes the limit of ", kMaxInstructions, " instructions");
    }
  }
  return program;
}

}  // namespace headrace::gather
