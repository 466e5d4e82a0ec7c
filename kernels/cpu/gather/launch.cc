// Spreads a stage's units over the cores.
#include <algorithm>
#include <bit>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/gather/interpreter.h"
#include "kernels/cpu/gather/reduction.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"

namespace headrace::cpu {
namespace {

using gather::Job;
using gather::Stage;

// The least that is worth a thread, as in Plan::Summary.
constexpr double kGrainWork = 512 << 10;

void Store(const Stage& stage, const Job& job, const Interpreter& interpreter, int64_t first,
           int count) {
  const int width = stage.width;
  for (int result = 0; result < std::ssize(stage.results); ++result) {
    WithWordType(SizeOf(stage.ResultDType(result / width)), [&]<typename T>(T) {
      const T* const from = static_cast<const T*>(interpreter.Result(result));
      T* const to = std::bit_cast<T*>(job.words()[result / width]) + first * width + result % width;
      if (width == 1) {
        std::copy_n(from, count, to);
      } else {
        for (int i = 0; i < count; ++i) to[i * width] = from[i];
      }
    });
  }
}

void MapUnits(const Stage& stage, const Job& job, int64_t first, int64_t last) {
  Interpreter interpreter(stage, job, Interpreter::Walk::kPositions, last - first);
  while (first < last) {
    const int count = interpreter.Evaluate(first, 0, last - first);
    Store(stage, job, interpreter, first, count);
    first += count;
  }
}

absl::Status Launch(Stream& stream, const gather::GatherKernel& kernel) {
  return Run(stream, [kernel] {
    const Stage& stage = (*kernel.program)[kernel.stage];
    const auto do_units = stage.reducer.has_value() ? ReduceUnits : MapUnits;
    for (int item = 0; item < kernel.items; ++item) {
      const Job& job = *reinterpret_cast<const Job*>(kernel.rows + item * stage.row_bytes());
      const Int64 steps = std::max<Int64>(job.length * job.positions / job.Units(job.level), 1);
      const double grain = std::max<double>(
          kGrainWork / (stage.step_work * static_cast<double>(steps)), UnitsTogether(stage, job));
      ParallelFor(job.last - job.first, static_cast<int64_t>(grain),
                  [&](int64_t begin, int64_t end) {
                    do_units(stage, job, job.first + begin, job.first + end);
                  });
    }
  });
}

}  // namespace

void AddGather(Registry& registry) { registry.AddKernel<gather::GatherKernel>(Launch); }

}  // namespace headrace::cpu
