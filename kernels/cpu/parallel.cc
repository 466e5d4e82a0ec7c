#include "kernels/cpu/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

namespace headrace::cpu {

int Threads() { return tbb::this_task_arena::max_concurrency(); }

void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body) {
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return body(0, count);
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, grain),
                    [&](const auto& range) { body(range.begin(), range.end()); });
}

}  // namespace headrace::cpu
