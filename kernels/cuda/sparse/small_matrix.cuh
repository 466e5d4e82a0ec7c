// Passes over a small matrix within one block, a thread to a row.
#pragma once

#include "kernels/cuda/one_block.cuh"
#include "kernels/solve/sparse/pass.h"

namespace headrace::cuda {

struct MatrixTeam : BlockTeam {
  using BlockTeam::Launch;

  template <typename Rule>
  __device__ void Launch(const Pass<Rule>& pass) const {
    if (pass.systems.Skips(system)) return;
    pass.matrix.WithValues([&](const auto* values) {
      for (int32_t stage = 0; stage < pass.stages(); ++stage) {
        const auto rows = pass.RowsOf(stage);
        for (int32_t row = rows.begin + threadIdx.x; row < rows.end; row += kPortableThreads) {
          pass.Visit(system, row, values);
        }
        __syncthreads();
      }
    });
  }
};

}  // namespace headrace::cuda
