// Cutting an axis into overlapping tiles, so that no block has to wait for another.
#pragma once

#include <algorithm>

#include "kernels/core/divisor.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cuda/runtime.h"

namespace headrace::cuda {

HR_PORTABLE inline bool Within(int i, int size) {
  return static_cast<unsigned>(i) < static_cast<unsigned>(size);
}

// A tile works on the cells from `origin` on, and its results are good in [begin, end).
struct Tile {
  int origin;
  int begin;
  int end;

  HR_PORTABLE bool Owns(int i) const { return i >= begin && i < end; }
};

class Tiles {
 public:
  // Whether the outer tiles have a halo beyond the ends of the axis too.
  enum class Ends : uint8_t { kFlush, kOverhanging };
  static Ends EndsOf(bool periodic) { return periodic ? Ends::kOverhanging : Ends::kFlush; }

  Tiles(int size, int width, int halo, Ends ends)
      : size_(size),
        step_(width - 2 * halo),
        halo_(halo),
        overhang_(ends == Ends::kFlush ? 0 : halo),
        count_(std::max(CeilDiv(size - 2 * (halo - overhang_), step_), 1)) {}

  int64_t count() const { return count_.value(); }

  // Takes this axis's coordinate off a flat position.
  HR_PORTABLE Tile Peel(int& position) const {
    const int i = count_.Peel(position);
    const int origin = i * step_ - overhang_;
    return {origin, i == 0 ? 0 : origin + halo_,
            i + 1 == count_.value() ? size_ : origin + halo_ + step_};
  }

 private:
  int size_;
  int step_;
  int halo_;
  int overhang_;
  Divisor count_;
};

// Cuts the axis that blocks stream along into bands of even length. Long bands repeat the least
// work and short ones fill the GPU, which runs `at_once` blocks. Each band takes `blocks`.
inline Tiles Bands(int size, int halo, int64_t blocks, int64_t at_once) {
  constexpr int64_t kMostWaves = 8;
  const auto length = [&](int64_t waves) {
    const int64_t bands = std::max<int64_t>(waves * at_once / blocks, 1);
    return RoundUp(CeilDiv<int64_t>(size, bands), 2);
  };
  const auto time = [&](int64_t band) {
    return CeilDiv(blocks * CeilDiv<int64_t>(size, band), at_once) * (band + 2 * halo);
  };
  int64_t best = length(1);
  for (int64_t waves = 2; waves <= kMostWaves; ++waves) {
    if (time(length(waves)) < time(best)) best = length(waves);
  }
  return {size, static_cast<int>(best) + 2 * halo, halo, Tiles::Ends::kOverhanging};
}

inline absl::Status CheckBlocks(int64_t blocks) {
  if (blocks <= INT32_MAX) return absl::OkStatus();
  return OverLimit("too many cells or systems for one launch");
}

}  // namespace headrace::cuda
