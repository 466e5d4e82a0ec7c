// Spreads a stage's units over the cores.
#include <algorithm>
#include <array>
#include <bit>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/gather/interpreter.h"
#include "kernels/cpu/gather/reduction.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "wide_vectors.h"

namespace headrace::cpu {
namespace {

using gather::Job;
using gather::Stage;

// The least that is worth a thread, as in Plan::Summary.
constexpr double kGrainWork = 512 << 10;

// Interleaves the `width` results from `first`, at `count` positions.
template <typename T>
void Store(const Interpreter& block, int first, int width, int count, T* to) {
  const auto lane = [&](int k) { return static_cast<const T*>(block.Result(first + k)); };
  if (width == 1) {
    std::copy_n(lane(0), count, to);
  } else if (width == 4) {  // The usual number, for which the compiler has shuffles.
    WithWideVectors([=, lanes = std::array{lane(0), lane(1), lane(2), lane(3)}] {
      for (int64_t i = 0; i < count; ++i) {
        for (int k = 0; k < 4; ++k) to[i * 4 + k] = lanes[k][i];
      }
    });
  } else {
    for (int k = 0; k < width; ++k) {
      const T* const from = lane(k);
      for (int i = 0; i < count; ++i) to[i * width + k] = from[i];
    }
  }
}

void MapUnits(const Stage& stage, const Job& job, int64_t first, int64_t last) {
  const auto store = [&](const Interpreter* block) {
    const std::span<const Piece> pieces = block->pieces();
    for (int output = 0; output < stage.outputs(); ++output) {
      WithWordType(SizeOf(stage.ResultDType(output)), [&]<typename T>(T) {
        Store(*block, output * stage.width, stage.width, pieces.back().at + pieces.back().count,
              std::bit_cast<T*>(job.words()[output]) + pieces[0].position * stage.width);
      });
    }
  };
  Interpreter interpreter(stage, job, Interpreter::Walk::kPositions, last - first, store);
  interpreter.Add(first, 0, last - first);
  interpreter.Flush();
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
