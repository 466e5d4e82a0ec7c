#include "kernels/gather/recipe.h"

#include "kernels/gather/limits.h"
#include "kernels/gather/staging.h"
#include "kernels/gather/subscript.h"
#include "kernels/gather/translation.h"

namespace headrace::gather {
namespace {

static_assert(kMaxValueElements <= int64_t{1} << Failure::kPositionBits &&
              kMaxChecks <= 1 << (48 - Failure::kPositionBits));

template <typename T>
void AppendList(std::string& key, const std::vector<T>& list) {
  static_assert(std::has_unique_object_representations_v<T>);
  key += MakeKey("", list.size());
  key.append(reinterpret_cast<const char*>(list.data()), std::span(list).size_bytes());
}

std::string CodeKey(const Program& program) {
  std::string key = "gather";
  for (const Stage& stage : program) {
    key += MakeKey("", stage.index_dtype, stage.width, stage.folds_lanes,
                   stage.reducer.value_or(Reducer::kSum), stage.reduced_dtype,
                   stage.offsets_dtype.value_or(DType{}), stage.words.size(),
                   stage.lookup.value_or(Lookup()).key);
    AppendList(key, stage.code);
    AppendList(key, stage.results);
  }
  return key;
}

// "7", or "(1, 3)" in an array of several axes.
std::string DescribePosition(int64_t flat, const Shape& shape) {
  if (shape.size() <= 1) return absl::StrCat(flat);
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    position[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return ToString(position);
}

// With the copy of the key that a plan has, and the allocator's rounding.
int64_t BytesOf(const Recipe& recipe) {
  const auto of = [](const auto& list) { return list.capacity() * sizeof(list[0]); };
  size_t bytes = sizeof(Recipe) + 3 * of(recipe.code_key) + of(recipe.checks) + of(recipe.program);
  for (const Stage& stage : recipe.program) {
    bytes += of(stage.code) + of(stage.results) + of(stage.words) + of(stage.addresses);
  }
  return static_cast<int64_t>(bytes + bytes / 4);
}

}  // namespace

absl::Status Recipe::Explain(const Failure& failure) const {
  if (!failure.found()) return absl::OkStatus();
  const auto& [check, dtype, shape] = checks[failure.check()];
  const std::string what =
      absl::StrCat(dtype == DType::kUint64 ? absl::StrCat(static_cast<Uint64>(failure.value))
                                           : absl::StrCat(failure.value),
                   " at position ", DescribePosition(failure.position(), shape));
  if (check.kind == Check::Kind::kIndex) return IndexOutOfRange(what, check);
  if (check.kind == Check::Kind::kExponent) {
    return Invalid("exponent ", what, " is negative; expected 0 or more for a power of integers");
  }
  return Invalid("offsets has ", what, "; expected offsets that never decrease, from 0 to the ",
                 check.size, " rows of the values");
}

double Work(const Stage& stage, int level) {
  const Job& job = stage.job;
  if (level > job.levels) return 0;
  const bool takes_steps = level == 1 || (level == 0 && (job.levels == 0 || job.segments >= 0));
  const double steps = takes_steps ? static_cast<double>(job.positions * job.length) : 0;
  const int64_t accumulators =
      stage.reducer.has_value() ? job.Units(level) * stage.kept_lanes() : 0;
  return steps * stage.step_work + static_cast<double>(accumulators) * kMaxAccumulatorBytes;
}

absl::StatusOr<std::shared_ptr<const Recipe>> MakeRecipe(const Request& request) {
  ASSIGN_OR_RETURN(const Graph graph, Translate(request));
  Partition partition = Cut(graph);
  auto recipe = std::make_shared<Recipe>();
  ASSIGN_OR_RETURN(recipe->program, BuildStages(graph, partition));
  recipe->code_key = CodeKey(recipe->program);
  for (const int node : partition.checks) {
    const Node& checked = graph[graph[node].operands.back()];
    recipe->checks.push_back({*graph[node].check, checked.dtype, checked.shape});
  }
  recipe->held_bytes = partition.workspace_bytes;

  Plan::Summary& summary = recipe->summary;
  summary = {.key = recipe->code_key, .workspace_bytes = recipe->held_bytes};
  for (const int node : graph.results) {
    summary.outputs.push_back(*TensorType::Make(graph[node].dtype, graph[node].shape));
  }
  for (const Stage& stage : recipe->program) {
    for (int level = 0; level <= stage.job.levels; ++level) summary.work += Work(stage, level);
    if (!stage.lookup.has_value()) continue;
    summary.key.clear();
    summary.workspace_bytes += Lookup::ScratchBytes(stage.job.positions, stage.ResultDType(0));
  }
  summary.plan_bytes = BytesOf(*recipe);
  return recipe;
}

}  // namespace headrace::gather
