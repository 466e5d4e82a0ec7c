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

// Writes the rows to the first half of the notes, by their turns.
void ListTurns(const AssignGroups& assign) {
  constexpr int kDigitBits = 16;
  const Graph& graph = assign.graph;
  int32_t* const rows = assign.depths;
  int32_t* const digits = assign.groups;
  std::iota(rows, rows + graph.size, 0);
  for (int shift = 0; graph.scrambled && shift < 32; shift += kDigitBits) {
    std::transform(rows, rows + graph.size, digits,
                   [&](int32_t row) { return static_cast<uint16_t>(graph.TurnOf(row) >> shift); });
    Do(SortPairs{graph.size, 1 << kDigitBits, digits, rows, assign.notes});
  }
  std::copy_n(rows, graph.size, assign.notes);
}

void Do(const AssignGroups& assign) {
  constexpr int64_t kVisitsPerSlice = 1 << 20;
  const Graph& graph = assign.graph;
  const int32_t* const turns = assign.notes;
  int32_t* const taken_around = assign.notes + graph.size;  // The last row to see a group taken.
  if (assign.left == graph.size) {
    ListTurns(assign);
    std::fill_n(taken_around, graph.size, -1);
  }
  AssignGroups::Result result = {.left = assign.left};
  for (int64_t visits = 0; result.left > 0 && visits < kVisitsPerSlice && result.too_deep == 0;
       --result.left, ++visits) {
    const int32_t row = turns[graph.size - result.left];
    int32_t depth = 0;
    graph.ForEachNeighbour</*kEarlier=*/true>(row, 0, 1, [&](int32_t other) {
      depth = std::max(depth, assign.depths[other] + 1);
      taken_around[assign.groups[other]] = row;
      ++visits;
    });
    int32_t group = assign.ordering == Ordering::kNatural ? depth : 0;
    while (taken_around[group] == row) ++group;
    assign.depths[row] = depth;
    assign.groups[row] = group;
    result.last_group = std::max(result.last_group, group);
    result.too_deep = depth > assign.deepest ? 1 : 0;
  }
  *assign.result = result;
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
