// What the tiled kernels share: patches as an array of eight dimensions, and the search for a tile.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "kernels/backend/plan.h"
#include "kernels/core/divisor.h"
#include "kernels/im2col/window_map.h"

namespace headrace::cuda {

// Windows and taps have one dimension for each spatial axis: kWindow + axis, kTap + axis.
enum Dimension : uint8_t { kImage, kChannel, kWindow, kTap = kWindow + 3, kDimensions = kTap + 3 };

using Extents = std::array<int64_t, kDimensions>;

// Below this many patch cells, a launch is over before tiles would pay for their tables.
inline constexpr int64_t kLeastTiledElements = 1 << 15;

struct PatchArray {
  PatchArray(const WindowMap& map, int64_t images);

  Extents extents;
  Extents strides;
  std::array<int, kDimensions> order;  // Innermost first.
};

// Elements that move as one.
template <typename T, int kCount>
struct alignas(std::bit_ceil(sizeof(T) * kCount)) Pack {
  T elements[kCount];
};

// Where something comes from, in elements of global memory, and where it goes, in bytes of shared.
struct alignas(8) Transfer {
  int source;
  int shared;
};

// Turns a position in a row-major array into an offset in shared memory and one in global memory.
struct Walk {
  struct Digit {
    Divisor extent;
    int64_t global_stride = 0;
    int shared_stride = 0;
    // After every `cycle` steps, the shared offset moves by `jump` as well.
    Divisor cycle;
    int jump = 0;
  };
  struct Place {
    int64_t global = 0;
    int shared = 0;
  };

  // The outermost digit goes on past its extent.
  HR_PORTABLE Place operator()(int position) const {
    Place place;
    for (int i = 0; i < kDimensions; ++i) {
      if (i == count) break;
      const Digit& digit = digits[i];
      const int value = i + 1 < count ? digit.extent.Peel(position) : position;
      place.global += value * digit.global_stride;
      place.shared += value * digit.shared_stride + digit.cycle.Divide(value) * digit.jump;
    }
    return place;
  }

  void Add(const Digit& digit) { digits[count++] = digit; }

  Digit digits[kDimensions];  // Innermost first.
  int count = 0;
};

// The estimated time for the whole job with a given tile, or nothing if the tile does not fit.
using TileCost = absl::FunctionRef<std::optional<double>(const Extents&)>;

// A tile within `whole` that no trade between two of its dimensions makes cheaper. Nothing if even
// the smallest does not fit.
std::optional<Extents> SearchTile(const Extents& whole, TileCost cost);

// Remembers recent searches, which take longer than most launches. Thread-safe.
template <typename Tiling>
class TilingCache {
 public:
  // Numbers of images within a factor of two share a tiling. `search` is given one of them.
  std::optional<Tiling> Get(const WindowMap& map, int element_bytes, int64_t images,
                            absl::FunctionRef<std::optional<Tiling>(int64_t)> search) {
    const auto about = static_cast<int64_t>(std::bit_floor<uint64_t>(images));
    const std::string key = MakeKey(map.Key(), element_bytes, about);
    {
      const absl::MutexLock lock(&mutex_);
      if (const auto found = tilings_.find(key); found != tilings_.end()) return found->second;
    }
    const std::optional<Tiling> tiling = search(about);  // Other streams need not wait for it.
    const absl::MutexLock lock(&mutex_);
    if (tilings_.size() == kCapacity) tilings_.erase(tilings_.begin());
    return tilings_[key] = tiling;
  }

 private:
  static constexpr size_t kCapacity = 1024;

  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, std::optional<Tiling>> tilings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::cuda
