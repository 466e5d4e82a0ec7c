// Several red-black sweeps of the seven-point stencil in one pass over memory.
//
// Moves three elements a cell for the whole pass. A block streams a column of tiles through the
// planes, each half-sweep one plane behind the one before. A thread keeps a pair of cells from a
// few rows of those planes in registers; its neighbours in x come by shuffle and those in y through
// shared memory, where the next planes also land ahead of their turn.
#include "kernels/cuda/grid/async_copy.cuh"
#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/grid/tiles.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cuda {
namespace {

using grid::Unrolled;

template <typename T>
using Stencil = grid::ConstantStencil<T, 3>;
template <typename T>
using Pass = grid::BlockedSweeps<Stencil<T>>;

// Tuned on an H100. One block takes all the registers of a multiprocessor.
constexpr int kLanes = 32;
constexpr int kWarps = 16;
template <typename T>
constexpr int kRows = sizeof(T) == 4 ? 4 : 2;  // Of a warp.
constexpr int kStages = 4;
constexpr int kRing = kStages + 2;
constexpr int kPlanesAhead = 3;
static_assert(kRing % kPlanesAhead == 0);

constexpr int kEdges = 4;
constexpr int kBeyondWall = kEdges;

template <typename T>
struct alignas(2 * sizeof(T)) Pair {
  T at[2];
};

template <typename T>
union TileRow {
  T cells[2 * kLanes];
  Pair<T> lanes[kLanes];
};

template <typename T>
struct Shared {
  struct {
    TileRow<T> u[kPlanesAhead][kRows<T>];
    TileRow<T> b[kPlanesAhead][kRows<T>];
  } staging[kWarps];

  // What each stage needs from a warp's first and last rows, between two warps of zeros.
  T rims[kWarps + 2][kStages][2][kLanes];

  // The inverse diagonal, by Edge in z and in y. It is 0 beyond the walls, which keeps u at 0
  // there.
  T inverse[kEdges][kEdges + 1][2][kLanes];
};

template <typename T, bool kOverRelaxed>
class Column {
 public:
  __device__ Column(const Pass<T>& pass, Shared<T>& shared, int system, Tile across, Tile down,
                    Tile band)
      : pass_(pass),
        shared_(shared),
        across_(across),
        down_(down),
        band_(band),
        origin_(int64_t{system} * lattice().cells() + int64_t{Y(0)} * size(2) + across.origin) {}

  __device__ void Run() {
    FillInverses();
    Unrolled<0, kHeight>([&](int row) {
      row_edge_[row] = Y(row) < size(1) ? pass_.stencil.EdgeOf({{0, Y(row), 0}}, 1) : kBeyondWall;
    });
    Unrolled<0, 2 * kStages>([&](int i) {
      if (warp_ < 2) shared_.rims[warp_ * (kWarps + 1)][i / 2][i % 2][lane_] = 0;
    });
    // Starting a plane earlier swaps the colours.
    const int first = band_.origin - pass_.first_parity;
    Unrolled<0, kPlanesAhead>([&](int i) { Fetch(first + i, i); });
    for (int top = first;; top += kRing) {
#pragma unroll
      for (int r = 0; r < kRing; ++r) {
        if (top + r >= band_.end + kStages) return;
        Advance(top + r, r);
      }
    }
  }

 private:
  static constexpr int kHeight = kRows<T>;
  using Plane = Pair<T>[kHeight];

  __device__ const grid::Lattice& lattice() const { return pass_.stencil.lattice; }
  __device__ int size(int axis) const { return lattice().size[axis]; }
  __device__ int Y(int row) const { return down_.origin + warp_ * kHeight + row; }
  __device__ int X(int i) const { return across_.origin + 2 * lane_ + i; }

  __device__ void FillInverses() const {
    static_assert(kWarps == kEdges * kEdges);
    const int z = warp_ / kEdges;
    const int y = warp_ % kEdges;
    Unrolled<0, 2>([&](int i) {
      const T inverse = pass_.stencil.inverse[z][y][pass_.stencil.EdgeOf({{0, 0, X(i)}}, 2)];
      shared_.inverse[z][y][i][lane_] = X(i) < size(2) ? inverse : 0;
      if (y == 0) shared_.inverse[z][kBeyondWall][i][lane_] = 0;
    });
  }

  __device__ void Fetch(int z, int slot) const {
    const bool needed = Within(z, min(size(0), band_.end + kStages));
    const int64_t plane = origin_ + lane_ + int64_t{z} * lattice().Stride(0);
    auto& staging = shared_.staging[warp_];
    Unrolled<0, 2 * kHeight>([&](int i) {
      const int row = i / 2;
      const int at = i % 2 * kLanes;
      const bool inside = needed & (Y(row) < size(1)) & (across_.origin + lane_ + at < size(2));
      CopyOrClear(staging.b[slot][row].cells + lane_ + at, pass_.b + plane + row * size(2) + at,
                  inside);
      CopyOrClear(staging.u[slot][row].cells + lane_ + at, pass_.from + plane + row * size(2) + at,
                  inside & (pass_.from != nullptr));
    });
    __pipeline_commit();
  }

  __device__ void Store(int z, const Plane& u) const {
    if (!band_.Owns(z) || !across_.Owns(X(0))) return;
    T* const plane = pass_.to + origin_ + 2 * lane_ + int64_t{z} * lattice().Stride(0);
    Unrolled<0, kHeight>([&](int row) {
      if (!down_.Owns(Y(row))) return;
      T* const to = plane + row * size(2);
      if (size(2) % 2 == 0) {
        *reinterpret_cast<Pair<T>*>(to) = u[row];
      } else {
        to[0] = u[row].at[0];
        if (across_.Owns(X(1))) to[1] = u[row].at[1];
      }
    });
  }

  // Relaxes one colour of a plane: in each row, the cell whose place is the row's plus `parity`.
  __device__ void Relax(int stage, int parity, Plane& u, const Plane& below, const Plane& above,
                        const Plane& b, int plane_edge) const {
    Unrolled<0, kHeight>([&](int row) {
      const int i = (row + parity) % 2;
      const int outward = 2 * i - 1;
      const T beside = __shfl_sync(~0U, u[row].at[1 - i], lane_ + outward);
      const T pull = Stencil<T>::PullOf(pass_.stencil.weight, [&](int axis, int step) -> T {
        if (axis == 0) return (step < 0 ? below : above)[row].at[i];
        if (axis == 1 && Within(row + step, kHeight)) return u[(row + step) & (kHeight - 1)].at[i];
        if (axis == 1) return shared_.rims[warp_ + 1 + step][stage][step < 0 ? 1 : 0][lane_];
        if (step != outward) return u[row].at[1 - i];
        return Within(lane_ + step, kLanes) ? beside : 0;
      });
      const T balanced =
          (b[row].at[i] + pull) * shared_.inverse[plane_edge][row_edge_[row]][i][lane_];
      u[row].at[i] = kOverRelaxed ? grid::OverRelax(u[row].at[i], balanced, pass_.omega) : balanced;
    });
  }

  // Takes in plane `z`, which is the ring's `r`th, and relaxes those behind it.
  __device__ void Advance(int z, int r) {
    const auto slot = [r](int lag) { return (r - lag + kRing) % kRing; };
    const int parity = (r + 1) % 2;

    __pipeline_wait_prior(kPlanesAhead - 1);
    __syncthreads();
    Unrolled<0, kStages>([&](int stage) {
      shared_.rims[warp_ + 1][stage][0][lane_] = u_[slot(stage + 1)][0].at[1 - parity];
      shared_.rims[warp_ + 1][stage][1][lane_] = u_[slot(stage + 1)][kHeight - 1].at[parity];
    });
    Unrolled<0, kHeight>([&](int row) {
      const auto& staging = shared_.staging[warp_];
      const Pair<T> b = staging.b[r % kPlanesAhead][row].lanes[lane_];
      b_[slot(0)][row] = {{b.at[0] * pass_.b_scale, b.at[1] * pass_.b_scale}};
      u_[slot(0)][row] = staging.u[r % kPlanesAhead][row].lanes[lane_];
    });
    __syncthreads();
    Fetch(z + kPlanesAhead, r % kPlanesAhead);

#pragma unroll
    for (int lag = 1; lag <= kStages; ++lag) {
      if (lag > 2 * pass_.sweeps || !Within(z - lag, size(0))) continue;
      Relax(lag - 1, parity, u_[slot(lag)], u_[slot(lag + 1)], u_[slot(lag - 1)], b_[slot(lag)],
            pass_.stencil.EdgeOf({{z - lag}}, 0));
    }
    Store(z - kStages, u_[slot(kStages)]);
  }

  const Pass<T>& pass_;
  Shared<T>& shared_;
  const int lane_ = static_cast<int>(threadIdx.x);
  const int warp_ = static_cast<int>(threadIdx.y);
  const Tile across_;
  const Tile down_;
  const Tile band_;
  const int64_t origin_;  // Of this warp's first cell, in plane 0.
  int row_edge_[kHeight];
  Plane u_[kRing] = {};
  Plane b_[kRing] = {};
};

template <typename T, bool kOverRelaxed>
__global__ void __launch_bounds__(kLanes* kWarps)
    SweepColumns(const __grid_constant__ Pass<T> pass, const Tiles along_x, const Tiles along_y,
                 const Tiles bands) {
  extern __shared__ double2 memory[];
  int system = static_cast<int>(blockIdx.x);
  const Tile across = along_x.Peel(system);
  const Tile down = along_y.Peel(system);
  const Tile band = bands.Peel(system);
  if (pass.systems.Skips(system)) return;
  Column<T, kOverRelaxed>(pass, *reinterpret_cast<Shared<T>*>(memory), system, across, down, band)
      .Run();
}

template <typename T>
absl::Status Launch(Stream& stream, const Pass<T>& pass) {
  const int* size = pass.stencil.lattice.size;
  const Tiles along_x(size[2], 2 * kLanes, kStages, Tiles::Ends::kFlush);
  const Tiles along_y(size[1], kWarps * kRows<T>, kStages, Tiles::Ends::kFlush);
  const int64_t columns = pass.systems.count * along_x.count() * along_y.count();
  const Tiles bands = Bands(size[0], kStages, columns, GpuOf(stream).multiprocessors);
  RETURN_IF_ERROR(CheckBlocks(columns * bands.count()));
  const auto kernel = pass.omega == 1 ? SweepColumns<T, false> : SweepColumns<T, true>;
  kernel<<<columns * bands.count(), dim3(kLanes, kWarps), sizeof(Shared<T>), Handle(stream)>>>(
      pass, along_x, along_y, bands);
  return LaunchStatus();
}

// A GPU with too little shared memory sweeps a colour at a time.
template <typename T>
void Add(Registry& registry) {
  for (const auto kernel : {SweepColumns<T, false>, SweepColumns<T, true>}) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared<T>));
  }
  if (!LaunchStatus().ok()) return;
  using Limit = grid::BlockedSweepLimit<Stencil<T>>;
  registry.AddKernel<Pass<T>>(Launch<T>);
  registry.Add(std::make_shared<Limit>(Limit{kStages / 2}));
}

}  // namespace

void AddColumnSweeps(Registry& registry) {
  Add<float>(registry);
  Add<double>(registry);
}

}  // namespace headrace::cuda
