// What a back end provides for im2col and col2im.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/backend/plan.h"
#include "kernels/im2col/window_map.h"

namespace headrace {

// One item's input and output, which are not empty of images.
struct ImageBatch {
  const void* from;
  void* to;
  int64_t images;
};

// What one launch works on: one of `parts` equal parts of each of `count` items.
struct ImageBatches {
  ImageBatch rows[kMaxBatchItems];
  int count = 0;
  int64_t part = 0;
  int64_t parts = 1;

  struct Range {
    int64_t begin;
    int64_t end;
  };

  // This launch's share of an item that its kernel cuts into `units`.
  HR_PORTABLE Range Share(int64_t units) const {
    if (parts == 1) return {0, units};
    const int64_t each = CeilDiv(units, parts);
    return {std::min(part * each, units), std::min((part + 1) * each, units)};
  }

  const ImageBatch* begin() const { return rows; }
  const ImageBatch* end() const { return rows + count; }
  int64_t most_images() const { return std::ranges::max(*this, {}, &ImageBatch::images).images; }
};

// Elements are only moved, so kernels know their size and not their dtype.
struct Im2colKernel {
  WindowMap map;
  int element_bytes;
  uint64_t pad_bits;
  ImageBatches batches;
};

struct Col2imKernel {
  // The most scratch memory that a launch may take for the sums of padded images.
  static constexpr int64_t kMostScratchBytes = 32 << 20;

  WindowMap map;
  DType dtype;  // float16, float32 or float64.
  ImageBatches batches;
};

}  // namespace headrace
