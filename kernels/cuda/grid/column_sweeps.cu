// Several red-black sweeps of the seven-point stencil in one pass over memory.
//
// Moves three elements a cell for the whole pass. A block streams a column of tiles through the
// planes, each half-sweep one plane behind the one before. A thread keeps two by two cells of
// those planes in registers; its neighbours in x come by shuffle and those in y through shared
// memory, where the next planes also land ahead of their turn.
#include <cuda_pipeline_primitives.h>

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
template <typename T>
constexpr int kWarps = sizeof(T) == 4 ? 32 : 16;
constexpr int kStages = 4;
constexpr int kRing = kStages + 2;
constexpr int kPlanesAhead = 3;
static_assert(kRing % kPlanesAhead == 0);

// A thread's cells of one plane, numbered 2 y + x.
constexpr int kQuad = 4;

template <typename T>
struct Shared {
  T u[kPlanesAhead][kQuad][kWarps<T>][kLanes];
  T b[kPlanesAhead][kQuad][kWarps<T>][kLanes];

  // What each stage needs from a warp's upper and lower rows, between two warps of zeros.
  T rims[kStages][2][kWarps<T> + 2][kLanes];
};

template <typename T>
class Column {
 public:
  __device__ Column(const Pass<T>& pass, Shared<T>& shared, int system, Tile across, Tile down,
                    Tile band)
      : pass_(pass), shared_(shared), band_(band) {
    const int y = down.origin + 2 * warp_;
    const int x = across.origin + 2 * lane_;
    origin_ = int64_t{system} * lattice().cells() + int64_t{y} * lattice().size[2] + x;
    Unrolled<0, kQuad>([&](int i) {
      const bool inside = y + i / 2 < lattice().size[1] && x + i % 2 < lattice().size[2];
      const bool owned = down.Owns(y + i / 2) && across.Owns(x + i % 2);
      const int edges = 4 * pass.stencil.EdgeOf(1, y + i / 2) + pass.stencil.EdgeOf(2, x + i % 2);
      facts_ |= (edges | (inside ? kInside : 0) | (owned ? kOwned : 0)) << 8 * i;
    });
  }

  __device__ void Run() {
    Unrolled<0, 2 * kStages>([&](int i) {
      if (warp_ < 2) shared_.rims[i / 2][i % 2][warp_ * (kWarps<T> + 1)][lane_] = 0;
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
  // A byte of `facts_` for each cell: its Edge in y and in x, and these.
  enum Fact : uint8_t { kInside = 16, kOwned = 32 };

  __device__ const grid::Lattice& lattice() const { return pass_.stencil.lattice; }
  __device__ bool Is(int i, Fact fact) const { return (facts_ & fact << 8 * i) != 0; }
  __device__ bool HasPlane(int z) const { return z >= 0 && z < lattice().size[0]; }
  __device__ int64_t Index(int z, int i) const {
    return origin_ + int64_t{z} * lattice().Stride(0) + (i / 2 * lattice().size[2] + i % 2);
  }

  __device__ void Fetch(int z, int slot) const {
    if (HasPlane(z) && z < band_.end + kStages) {
      Unrolled<0, kQuad>([&](int i) {
        if (!Is(i, kInside)) return;
        __pipeline_memcpy_async(&shared_.b[slot][i][warp_][lane_], pass_.b + Index(z, i),
                                sizeof(T));
        if (pass_.from == nullptr) return;
        __pipeline_memcpy_async(&shared_.u[slot][i][warp_][lane_], pass_.from + Index(z, i),
                                sizeof(T));
      });
    }
    __pipeline_commit();
  }

  // Takes in plane `z`, which is the ring's `r`th, and relaxes one colour of those behind it.
  __device__ void Advance(int z, int r) {
    const auto slot = [r](int lag) { return (r - lag + kRing) % kRing; };
    const auto cell = [r](int y) { return 2 * y + (y + r + 1) % 2; };  // Of this step's colour.

    __syncthreads();
    Unrolled<0, 2 * kStages>([&](int i) {
      shared_.rims[i / 2][i % 2][warp_ + 1][lane_] = u_[slot(1 + i / 2)][cell(i % 2) ^ 1];
    });
    __pipeline_wait_prior(kPlanesAhead - 1);
    Unrolled<0, kQuad>([&](int i) {
      const bool fetched = HasPlane(z) && Is(i, kInside);
      const int from = r % kPlanesAhead;
      u_[slot(0)][i] = fetched && pass_.from != nullptr ? shared_.u[from][i][warp_][lane_] : 0;
      b_[slot(0)][i] = fetched ? shared_.b[from][i][warp_][lane_] * pass_.b_scale : 0;
    });
    __syncthreads();
    Fetch(z + kPlanesAhead, r % kPlanesAhead);

#pragma unroll
    for (int lag = 1; lag <= kStages; ++lag) {
      if (lag > 2 * pass_.sweeps || !HasPlane(z - lag)) continue;
      const T* const inverses = pass_.stencil.inverse[pass_.stencil.EdgeOf(0, z - lag)][0];
      T(&u)[kQuad] = u_[slot(lag)];
      Unrolled<0, 2>([&](int y) {
        const int i = cell(y);
        const int outward[] = {0, 2 * y - 1, 2 * (i % 2) - 1};
        const T beside = __shfl_sync(~0U, u[i ^ 1], lane_ + outward[2]);
        const T pull = Stencil<T>::PullOf(pass_.stencil.weight, [&](int axis, int step) -> T {
          if (axis == 0) return u_[slot(lag - step)][i];
          if (step != outward[axis]) return u[i ^ (axis == 1 ? 2 : 1)];
          if (axis == 1) return shared_.rims[lag - 1][1 - y][warp_ + 1 + step][lane_];
          return lane_ == (step < 0 ? 0 : kLanes - 1) ? 0 : beside;
        });
        const T balanced = (b_[slot(lag)][i] + pull) * inverses[facts_ >> 8 * i & 15];
        const T next = pass_.omega == 1 ? balanced : grid::OverRelax(u[i], balanced, pass_.omega);
        if (Is(i, kInside)) u[i] = next;
      });
    }
    if (!band_.Owns(z - kStages)) return;
    Unrolled<0, kQuad>([&](int i) {
      if (Is(i, kOwned)) pass_.to[Index(z - kStages, i)] = u_[slot(kStages)][i];
    });
  }

  const Pass<T>& pass_;
  Shared<T>& shared_;
  const int lane_ = static_cast<int>(threadIdx.x);
  const int warp_ = static_cast<int>(threadIdx.y);
  const Tile band_;
  int64_t origin_;  // Of this thread's first cell, in plane 0.
  int facts_ = 0;
  T u_[kRing][kQuad] = {};
  T b_[kRing][kQuad] = {};
};

template <typename T>
__global__ void __launch_bounds__(kLanes* kWarps<T>)
    SweepColumns(const __grid_constant__ Pass<T> pass, const Tiles along_x, const Tiles along_y,
                 const Tiles bands) {
  extern __shared__ double memory[];
  int system = static_cast<int>(blockIdx.x);
  const Tile across = along_x.Peel(system);
  const Tile down = along_y.Peel(system);
  const Tile band = bands.Peel(system);
  if (pass.systems.Skips(system)) return;
  Column<T>(pass, *reinterpret_cast<Shared<T>*>(memory), system, across, down, band).Run();
}

template <typename T>
absl::Status Launch(Stream& stream, const Pass<T>& pass) {
  const int* size = pass.stencil.lattice.size;
  const Tiles along_x(size[2], 2 * kLanes, kStages, Tiles::Ends::kFlush);
  const Tiles along_y(size[1], 2 * kWarps<T>, kStages, Tiles::Ends::kFlush);
  const int64_t columns = pass.systems.count * along_x.count() * along_y.count();
  const Tiles bands = Bands(size[0], kStages, columns, GpuOf(stream).multiprocessors);
  RETURN_IF_ERROR(CheckBlocks(columns * bands.count()));
  SweepColumns<<<columns * bands.count(), dim3(kLanes, kWarps<T>), sizeof(Shared<T>),
                 Handle(stream)>>>(pass, along_x, along_y, bands);
  return LaunchStatus();
}

// A GPU with too little shared memory sweeps a colour at a time.
template <typename T>
void Add(Registry& registry) {
  cudaFuncSetAttribute(SweepColumns<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                       sizeof(Shared<T>));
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
