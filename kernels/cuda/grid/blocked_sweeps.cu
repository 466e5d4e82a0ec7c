// Several red-black sweeps of the five-point stencil in one pass over memory.
//
// Reads u and b and writes the next u: three elements a cell for the whole pass, where a launch per
// colour moves six for each sweep. A warp streams a strip down the rows with its half-sweeps in
// flight in registers, each one row behind the one before. Strips overlap by as many cells as
// there are half-sweeps, so no warp waits for another.
#include "kernels/core/divisor.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cuda/kernels.h"
#include "kernels/solve/grid/constant_stencil.h"

namespace headrace::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;
constexpr int kLaneCells = 4;
constexpr int kStripCells = 32 * kLaneCells;

// Tuned on an H100: more sweeps in flight would spill registers.
template <typename T>
constexpr int kMostSweeps = sizeof(T) == 4 ? 4 : 2;

template <typename T>
constexpr int kHalo = 2 * kMostSweeps<T>;

template <typename T>
struct alignas(16) LaneCells {
  T at[kLaneCells];
};

struct StripGrid {
  Divisor strips;
  Divisor bands;
  int band_rows;
  int warps;
};

// One warp's part of one system. Away from the walls nothing needs a bounds check.
template <typename T, bool kOverRelaxed, bool kNearWall>
struct Strip {
  const BlockedSweeps<T>& pass;
  const int64_t origin;  // Of the system.
  const int x;           // Of this lane's first cell.
  const bool aligned = pass.stencil.columns % kLaneCells == 0;

  __device__ bool Inside(int y, int i) const {
    return !kNearWall ||
           (y >= 0 && y < pass.stencil.rows && x + i >= 0 && x + i < pass.stencil.columns);
  }

  __device__ LaneCells<T> Load(const T* array, int y) const {
    const T* row = array + origin + y * pass.stencil.columns + x;
    LaneCells<T> cells = {};
    if (aligned) {
      if (Inside(y, 0)) cells = *reinterpret_cast<const LaneCells<T>*>(row);
    } else {
#pragma unroll
      for (int i = 0; i < kLaneCells; ++i) {
        if (Inside(y, i)) cells.at[i] = row[i];
      }
    }
    return cells;
  }

  __device__ void Store(int y, const LaneCells<T>& cells) const {
    T* row = pass.to + origin + y * pass.stencil.columns + x;
    if (aligned) {
      if (Inside(y, 0)) *reinterpret_cast<LaneCells<T>*>(row) = cells;
    } else {
#pragma unroll
      for (int i = 0; i < kLaneCells; ++i) {
        if (Inside(y, i)) row[i] = cells.at[i];
      }
    }
  }

  // Relaxes the cells of row `y` from `first` on, every other one.
  __device__ void RelaxRow(int y, int first, LaneCells<T>& u, const LaneCells<T>& north,
                           const LaneCells<T>& south, const LaneCells<T>& b) const {
    const T beyond = first == 0 ? __shfl_up_sync(~0U, u.at[kLaneCells - 1], 1)
                                : __shfl_down_sync(~0U, u.at[0], 1);
#pragma unroll
    for (int i = first; i < kLaneCells; i += 2) {
      const T inverse =
          kNearWall ? pass.stencil.InverseDiagonal(y, x + i) : pass.stencil.inverse_diagonal[0][0];
      const T next = pass.stencil.template Relax<kOverRelaxed>(
          u.at[i],
          {north.at[i], south.at[i], i == 0 ? beyond : u.at[i - 1],
           i == kLaneCells - 1 ? beyond : u.at[i + 1]},
          b.at[i], inverse, pass.omega);
      if (Inside(y, i)) u.at[i] = next;
    }
  }

  // Produces rows [begin, end). Rows live in a ring, unrolled so that it stays in registers.
  __device__ void Stream(int begin, int end, bool stores) const {
    constexpr int kStages = kHalo<T>;
    constexpr int kAhead = 2;  // Rows whose loads are still in flight.
    constexpr int kRing = kStages + kAhead + 2;
    LaneCells<T> u[kRing] = {};
    LaneCells<T> b[kRing] = {};
    // Starting a row earlier swaps the colours.
    for (int top = begin - kStages - kAhead - pass.first_colour; top < end + kStages;
         top += kRing) {
#pragma unroll
      for (int r = 0; r < kRing; ++r) {
        const auto slot = [r](int offset) { return (r + offset + kRing) % kRing; };
        const int y = top + r;
        if (y + kAhead < end + kStages) {
          u[slot(kAhead)] = Load(pass.from, y + kAhead);
          b[slot(kAhead)] = Load(pass.b, y + kAhead);
        }
#pragma unroll
        for (int stage = 0; stage < kStages; ++stage) {
          if (stage >= 2 * pass.sweeps) break;
          const int lag = -1 - stage;
          RelaxRow(y + lag, (r + 1) % 2, u[slot(lag)], u[slot(lag - 1)], u[slot(lag + 1)],
                   b[slot(lag)]);
        }
        if (stores && y - kStages >= begin && y - kStages < end) {
          Store(y - kStages, u[slot(-kStages)]);
        }
      }
    }
  }
};

template <typename T, bool kOverRelaxed>
__global__ void __launch_bounds__(32 * kWarpsPerBlock)
    SweepStrips(const __grid_constant__ BlockedSweeps<T> pass, const StripGrid grid) {
  int system = static_cast<int>(blockIdx.x * kWarpsPerBlock + threadIdx.x / 32);
  if (system >= grid.warps) return;
  const int left = grid.strips.Peel(system) * (kStripCells - 2 * kHalo<T>)-kHalo<T>;
  const int begin = grid.bands.Peel(system) * grid.band_rows;
  if (pass.systems.Skips(system)) return;

  const auto rows = static_cast<int>(pass.stencil.rows);
  const int end = min(begin + grid.band_rows, rows);
  const int64_t origin = system * pass.stencil.rows * pass.stencil.columns;
  const int offset = static_cast<int>(threadIdx.x % 32) * kLaneCells;
  const bool stores = offset >= kHalo<T> && offset < kStripCells - kHalo<T>;
  if (left > 0 && left + kStripCells < pass.stencil.columns && begin > kHalo<T> + 1 &&
      end + kHalo<T> < rows) {
    Strip<T, kOverRelaxed, false>{pass, origin, left + offset}.Stream(begin, end, stores);
  } else {
    Strip<T, kOverRelaxed, true>{pass, origin, left + offset}.Stream(begin, end, stores);
  }
}

template <typename T>
absl::Status Launch(Stream& stream, const BlockedSweeps<T>& pass) {
  const int64_t strips = CeilDiv(pass.stencil.columns, kStripCells - 2 * kHalo<T>);
  // Tall bands repeat the least work, and short ones fill the GPU. They start on even rows.
  const int64_t wanted_warps = int64_t{GpuOf(stream).multiprocessors} * 32;
  const int64_t band_rows = RoundUp(
      std::clamp<int64_t>(pass.systems.count * strips * pass.stencil.rows / wanted_warps, 8, 128),
      2);
  const int64_t bands = CeilDiv(pass.stencil.rows, band_rows);
  const int64_t warps = pass.systems.count * strips * bands;
  if (std::max({warps, pass.stencil.rows, pass.stencil.columns}) > INT32_MAX - 1024) {
    return absl::ResourceExhaustedError("too many rows, columns or systems for one launch");
  }
  const StripGrid grid = {Divisor(strips), Divisor(bands), static_cast<int>(band_rows),
                          static_cast<int>(warps)};
  const auto kernel = pass.omega == 1 ? SweepStrips<T, false> : SweepStrips<T, true>;
  kernel<<<CeilDiv(warps, kWarpsPerBlock), 32 * kWarpsPerBlock, 0, Handle(stream)>>>(pass, grid);
  return LaunchStatus();
}

template <typename T>
void Add(Registry& registry) {
  registry.AddKernel<BlockedSweeps<T>>(Launch<T>);
  registry.Add(std::make_shared<BlockedSweepLimits<T>>(BlockedSweepLimits<T>{kMostSweeps<T>}));
}

}  // namespace

void AddBlockedSweeps(Registry& registry) {
  Add<float>(registry);
  Add<double>(registry);
}

}  // namespace headrace::cuda
