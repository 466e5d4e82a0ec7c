// Passes over a small matrix within one block, a thread to a row.
#pragma once

#include "kernels/cuda/one_block.cuh"
#include "kernels/cuda/sparse/bundle_work.cuh"

namespace headrace::cuda {

struct MatrixTeam : BlockTeam {
  using BlockTeam::Launch;

  template <typename Rule>
  __device__ void Launch(const Pass<Rule>& pass) const {
    if (pass.systems.Skips(system)) return;
    const auto add = [&](typename Rule::Terms& sums, int32_t begin, int32_t end) {
      const auto next = [&] { return begin < end ? begin++ : -1; };
      while (begin < end) {
        Entries<typename Pass<Rule>::Real, 4>(pass.matrix, next, [](const auto* at) {
          return __ldg(at);
        }).AddTo(sums, pass, system * pass.matrix.size);
      }
    };
    for (int32_t stage = 0; stage < pass.stages(); ++stage) {
      const auto rows = pass.RowsOf(stage);
      for (int32_t row = rows.begin + threadIdx.x; row < rows.end; row += kPortableThreads) {
        pass.VisitWith(system, row, add);
      }
      __syncthreads();
    }
  }
};

}  // namespace headrace::cuda
