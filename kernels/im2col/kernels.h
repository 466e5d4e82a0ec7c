// What a back end provides for im2col.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/im2col/window_map.h"

namespace headrace {

// One item's images and their patches.
struct ImageBatch {
  const void* from;
  void* to;
  int64_t images;
};

// Elements are only moved, so kernels know their size and not their dtype.
struct Im2colKernel {
  WindowMap map;
  int element_bytes;
  uint64_t pad_bits;
  std::span<const ImageBatch> batches;  // At most kMaxBatchItems, none empty; read during Launch.
};

}  // namespace headrace
