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

// Nor is it worth renumbering the rows for levels with fewer than this.
constexpr int64_t kLeastLevelRows = 4096;

struct Range {
  int64_t begin;
  int64_t end;
};

// Takes the rows in the direction of `kStep`.
template <int kStep, typename Rule>
__attribute__((flatten)) void VisitRowsBy(const Pass<Rule>& shared, Range systems, Range rows) {
  const Pass<Rule> pass = shared;  // A copy that no store can alias.
  pass.matrix.WithValues([&](const auto* values) {
    for (int64_t done = 0; done < rows.end - rows.begin; done += kRunRows) {
      const int64_t first = kStep > 0 ? rows.begin + done : rows.end - 1 - done;
      const int64_t last = first + kStep * std::min(kRunRows, rows.end - rows.begin - done);
      for (int64_t system = systems.begin; system < systems.end; ++system) {
        if (pass.systems.Skips(system)) continue;
        for (int64_t row = first; row != last; row += kStep) {
          pass.template Visit<kStep>(system, row, values);
        }
      }
    }
  });
}

template <typename Rule>
void VisitRows(const Pass<Rule>& pass, Range systems, Range rows) {
  if constexpr (Solving<Rule> && Rule::kPart != Part::kLower) {
    if (pass.walk == Walk::kBackward && pass.matrix.serial()) {
      return VisitRowsBy<-1>(pass, systems, rows);
    }
  }
  VisitRowsBy<1>(pass, systems, rows);
}

template <typename Rule>
void RunPass(const Pass<Rule>& pass) {
  const SplitMatrix& matrix = pass.matrix;
  const int64_t systems = pass.systems.count;
  const int64_t entries = matrix.size + matrix.links();
  if (Solving<Rule> && matrix.serial()) {
    ParallelFor(systems, CeilDiv(kGrainEntries, entries), [&](int64_t begin, int64_t end) {
      VisitRows(pass, {begin, end}, {0, matrix.size});
    });
    return;
  }
  const int64_t grain = CeilDiv(kGrainEntries, entries / matrix.size * systems);
  for (int32_t stage = 0; stage < pass.stages(); ++stage) {
    const auto rows = pass.RowsOf(stage);
    ParallelFor(rows.end - rows.begin, grain, [&](int64_t begin, int64_t end) {
      VisitRows(pass, {0, systems}, {rows.begin + begin, rows.begin + end});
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
  registry.Add(std::make_shared<RowsByThread>(RowsByThread{kLeastLevelRows}));
  AddPasses(registry, PassRules{});
  AddPortable(registry, KernelList<SummingPass<JudgeRows>, SummingPass<JudgeRowsExactly>>{});
  AddPortable(registry, MatrixVectorKernels{});
}

}  // namespace headrace::cpu
