// Passes over a matrix on the CPU.
#include <algorithm>

#include "kernels/cpu/portable.h"
#include "kernels/cpu/sparse/parts.h"
#include "kernels/solve/sparse/algebra.h"

namespace headrace::cpu {
namespace {

// All systems take a run of this many rows in turn, while it is in the cache.
constexpr int64_t kRunRows = 256;

// Fewer entries are not worth a second thread.
constexpr int64_t kGrainEntries = 8 << 10;

template <typename Rule>
void VisitRows(const Pass<Rule>& pass, int64_t begin, int64_t end) {
  for (; begin < end; begin += kRunRows) {
    const auto last = static_cast<int32_t>(std::min(begin + kRunRows, end));
    for (int64_t system = 0; system < pass.systems.count; ++system) {
      if (pass.systems.Skips(system)) continue;
      for (auto row = static_cast<int32_t>(begin); row < last; ++row) pass.Visit(system, row);
    }
  }
}

template <typename Rule>
void RunPass(const Pass<Rule>& shared) {
  const Pass<Rule> pass = shared;  // A copy that no store can alias.
  const SplitMatrix& matrix = pass.matrix;
  const int64_t row_entries = 1 + matrix.upper[matrix.size] / matrix.size;
  const int64_t grain = CeilDiv(kGrainEntries, row_entries * pass.systems.count);
  for (int32_t stage = 0; stage < pass.stages(); ++stage) {
    const auto rows = pass.RowsOf(stage);
    if (rows.end - rows.begin <= grain) {
      VisitRows(pass, rows.begin, rows.end);
      continue;
    }
    ParallelFor(rows.end - rows.begin, grain, [&](int64_t begin, int64_t end) {
      VisitRows(Pass<Rule>(shared), rows.begin + begin, rows.begin + end);
    });
  }
}

template <typename... Rules>
void AddPasses(Registry& registry, KernelList<Rules...> /*list*/) {
  (registry.AddKernel<Pass<Rules>>([](Stream& stream, const Pass<Rules>& pass) {
    return Run(stream, [pass] { RunPass(pass); });
  }),
   ...);
}

}  // namespace

void AddMatrixPasses(Registry& registry) {
  AddPasses(registry, PassRules{});
  AddPortable(registry, KernelList<SummingPass<JudgeRows>>{});
  AddPortable(registry, MatrixVectorKernels{});
}

}  // namespace headrace::cpu
