// The GPU's two col2im kernels.
#pragma once

#include <cuda_fp16.h>

#include "kernels/core/dispatch.h"
#include "kernels/cuda/im2col/march_tiling.h"
#include "kernels/cuda/runtime.h"
#include "kernels/im2col/kernels.h"

namespace headrace::cuda {

void AddCol2im(Registry& registry);

// A col2im whose patches and images may differ in dtype: one float16, and the other float32.
struct Folding {
  WindowMap map;
  DType from;
  DType to;
  ImageBatches batches;
};

// Writes the cells of at most six `regions`, with a thread for each.
absl::Status FoldDirectly(Stream& stream, const Folding& folding, std::span<const Region> regions);

// Writes the cells of the region that `tiling` was made for, unless no window covers their line.
// The images are at least as wide as the patches.
absl::Status FoldByMarching(Stream& stream, const Folding& folding, const MarchTiling& tiling);

// Calls `visit` with a zero of CUDA's type for float16, float32 or float64.
template <typename Visit>
decltype(auto) WithFloatType(DType dtype, Visit&& visit) {
  return dtype == DType::kFloat16 ? visit(__half{}) : WithRealType(dtype, visit);
}

}  // namespace headrace::cuda
