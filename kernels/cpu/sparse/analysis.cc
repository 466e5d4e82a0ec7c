// A matrix's analysis on the CPU, where the scans, the sort and the colouring are serial loops.
#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/cpu/portable.h"
#include "kernels/cpu/sparse/parts.h"
#include "kernels/solve/sparse/colouring.h"
#include "kernels/solve/sparse/split.h"
#include "kernels/solve/sparse/traits.h"

namespace headrace::cpu {
namespace {

void Do(const PrefixSums& scan) {
  std::exclusive_scan(scan.values, scan.values + scan.count, scan.values, 0);
}

void Do(const RunningMaximum& scan) {
  std::inclusive_scan(scan.values, scan.values + scan.count, scan.values, std::ranges::max);
}

// A counting sort.
void Do(const SortPairs& sort) {
  std::vector<int32_t> next(sort.key_limit);
  for (int64_t i = 0; i < sort.count; ++i) ++next[sort.keys[i]];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
  int32_t* const keys = sort.spare;
  int32_t* const values = std::copy_n(sort.keys, sort.count, keys);
  std::copy_n(sort.values, sort.count, values);
  for (int64_t i = 0; i < sort.count; ++i) {
    const int32_t to = next[keys[i]]++;
    sort.keys[to] = keys[i];
    sort.values[to] = values[i];
  }
}

void Do(const AssignGroups& assign) {
  const Graph& graph = assign.graph;
  std::vector<int32_t> turns(graph.size);
  std::iota(turns.begin(), turns.end(), 0);
  if (graph.scrambled) std::ranges::sort(turns, {}, [&](int32_t row) { return graph.TurnOf(row); });

  std::vector<int32_t> taken_around(graph.size, -1);  // By group, the last row to see it taken.
  for (const int32_t row : turns) {
    int32_t depth = 0;
    graph.ForEachNeighbour</*kEarlier=*/true>(row, 0, 1, [&](int32_t other) {
      depth = std::max(depth, assign.depths[other] + 1);
      taken_around[assign.groups[other]] = row;
    });
    if (depth > assign.deepest) {
      assign.result->too_deep = 1;
      return;
    }
    int32_t group = assign.ordering == Ordering::kNatural ? depth : 0;
    while (taken_around[group] == row) ++group;
    assign.depths[row] = depth;
    assign.groups[row] = group;
    assign.result->last_group = std::max(assign.result->last_group, group);
  }
}

template <typename... Kernels>
void AddSerial(Registry& registry) {
  (registry.AddKernel<Kernels>(
       [](Stream& stream, const Kernels& kernel) { return Run(stream, [kernel] { Do(kernel); }); }),
   ...);
}

}  // namespace

void AddMatrixAnalysis(Registry& registry) {
  AddSerial<PrefixSums, RunningMaximum, SortPairs, AssignGroups>(registry);
  AddPortable(registry, CanonicalKernels{});
  AddPortable(registry, TraitKernels{});
  AddPortable(registry, SplitKernels{});
}

}  // namespace headrace::cpu
