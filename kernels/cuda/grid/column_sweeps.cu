// Several red-black sweeps of the seven-point stencil in one pass over memory.
//
// Moves three elements a cell for the whole pass. A block streams a column of tiles through the
// planes, each half-sweep one plane behind the one before. A thread keeps a pair of cells from a
// few rows of those planes in registers; its neighbours in x come by shuffle and those in y through
// shared memory, where the next planes also land ahead of their turn.
#include "kernels/cuda/grid/blocked_sweeps.cuh"

namespace headrace::cuda {
namespace {

using grid::Unrolled;

template <typename T>
using Stencil = grid::ConstantStencil<T, 3>;
template <typename T>
using Pass = grid::BlockedSweeps<Stencil<T>>;

// Tuned on an H100. One block takes all the registers of a multiprocessor.
constexpr int kWarps = 16;
template <typename T>
constexpr int kRows = sizeof(T) == 4 ? 4 : 2;  // Of a warp.
constexpr int kStages = 4;
constexpr int kRing = kStages + 2;
constexpr int kPlanesAhead = 2;
static_assert(kRing % kPlanesAhead == 0);

// A plane or a row is at one of the four Edges, or beyond a wall.
constexpr int kBeyondWall = 4;
constexpr int kPlaces = 5;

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

  // The inverse diagonal: by place in z and in y, then cell of a pair, then lane. It is 0 beyond
  // the walls, which keeps u at 0 there.
  T inverse[kPlaces * kPlaces * 2 * kLanes];
};

template <typename T, Variant kVariant>
class Column {
 public:
  __device__ Column(const Pass<T>& pass, Shared<T>& shared, int system, Tile across, Tile down,
                    Tile band)
      : pass_(pass), shared_(shared), band_(band) {
    const int top = down.origin + warp_ * kHeight;
    const int64_t origin =
        int64_t{system} * lattice().cells() + int64_t{top} * size(2) + across.origin;
    from_ = Opaque((pass.from != nullptr ? pass.from : pass.b) + origin + lane_);
    b_from_ = Opaque(pass.b + origin + lane_);
    to_ = Opaque(pass.to + origin + 2 * lane_);
    Unrolled<0, 2 * kHeight>([&](int bit) {
      const int y = top + bit / 2;
      const int x = across.origin + lane_ + bit % 2 * kLanes;
      if (span(1).Has(y) && span(2).Has(x)) fetched_ |= 1 << bit;
      row_shifts_[bit / 2] = span(1).Shift(y);
      column_shifts_[bit % 2] = span(2).Shift(x);
      if (down.Owns(y) && across.Owns(across.origin + 2 * lane_ + bit % 2)) stored_ |= 1 << bit;
      const int edge = span(1).Has(y) ? pass.stencil.EdgeOf({{0, y, 0}}, 1) : kBeyondWall;
      inverses_[bit / 2] = shared.inverse + Opaque(edge * 2 * kLanes + lane_);
    });
    stored_ = Opaque(stored_);
    fetched_ = Opaque(fetched_);
    for (int i = warp_; i < kPlaces * kPlaces * 2; i += kWarps) {
      const int z = i / (2 * kPlaces);
      const int y = i / 2 % kPlaces;
      const int x = across.origin + 2 * lane_ + i % 2;
      const bool inside = z != kBeyondWall && y != kBeyondWall && span(2).Has(x);
      shared.inverse[i * kLanes + lane_] =
          inside ? pass.stencil.inverse[z][y][pass.stencil.EdgeOf({{0, 0, x}}, 2)] : 0;
    }
    Unrolled<0, 2 * kStages>([&](int i) {
      if (warp_ < 2) shared.rims[warp_ * (kWarps + 1)][i / 2][i % 2][lane_] = 0;
    });
  }

  __device__ void Run() {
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
  __device__ Span<kVariant> span(int axis) const { return {lattice(), axis}; }

  template <typename Element>
  __device__ Element* InPlane(Element* first, int z) const {
    return Opaque(first + int64_t{z} * lattice().Stride(0));
  }

  __device__ void FetchPlane(TileRow<T> (&to)[kHeight], const T* first, int z, bool exists) const {
    const int wanted = exists && span(0).Has(z) && z < band_.end + kStages ? fetched_ : 0;
    const T* const plane = InPlane(first, z + span(0).Shift(z));
    Unrolled<0, 2 * kHeight>([&](int bit) {
      const int at = bit % 2 * kLanes;
      const T* const row = plane + int64_t{size(2)} * (bit / 2 + row_shifts_[bit / 2]);
      CopyOrClear(to[bit / 2].cells + lane_ + at, row + at + column_shifts_[bit % 2],
                  wanted & 1 << bit);
    });
  }

  // A plane's b is first needed a step later than its u.
  __device__ void Fetch(int z, int slot) const {
    FetchPlane(shared_.staging[warp_].u[slot], from_, z, pass_.from != nullptr);
    FetchPlane(shared_.staging[warp_].b[slot], b_from_, z - 1, true);
    __pipeline_commit();
  }

  __device__ void Store(int z, const Plane& u) const {
    const int wanted = band_.Owns(z) ? stored_ : 0;
    T* const plane = InPlane(to_, z);
    const auto row_at = [&](int row) { return plane + int64_t{size(2)} * row; };
    if (size(2) % 2 == 0) {
      Unrolled<0, kHeight>([&](int row) {
        if ((wanted & 1 << 2 * row) != 0) *reinterpret_cast<Pair<T>*>(row_at(row)) = u[row];
      });
    } else {
      Unrolled<0, 2 * kHeight>([&](int bit) {
        if ((wanted & 1 << bit) != 0) row_at(bit / 2)[bit % 2] = u[bit / 2].at[bit % 2];
      });
    }
  }

  // Relaxes one colour of plane `z`: in each row, the cell whose place is the row's plus `parity`.
  __device__ void Relax(int z, int stage, int parity, Plane& u, const Plane& below,
                        const Plane& above, const Plane& b) const {
    const int edge = Stencil<T>::kLow * (z == 0) + Stencil<T>::kHigh * (z == size(0) - 1) +
                     kBeyondWall * !Within(z, size(0));
    const int plane = span(0).periodic ? 0 : Opaque(edge * kPlaces * 2 * kLanes);
    Unrolled<0, kHeight>([&](int row) {
      const int i = (row + parity) % 2;
      const T beside =
          i == 0 ? __shfl_up_sync(~0U, u[row].at[1], 1) : __shfl_down_sync(~0U, u[row].at[0], 1);
      const T pull = Stencil<T>::PullOf(pass_.stencil.weight, [&](int axis, int step) -> T {
        if (axis == 0) return (step < 0 ? below : above)[row].at[i];
        if (axis == 1 && Within(row + step, kHeight)) return u[(row + step) & (kHeight - 1)].at[i];
        if (axis == 1) return shared_.rims[warp_ + 1 + step][stage][step < 0 ? 1 : 0][lane_];
        if (Within(i + step, 2)) return u[row].at[1 - i];
        return lane_ == (step < 0 ? 0 : kLanes - 1) ? 0 : beside;
      });
      const T balanced = (b[row].at[i] + pull) * (inverses_[row] + plane)[i * kLanes];
      u[row].at[i] = Relaxed<kVariant>(pass_, stage, u[row].at[i], balanced);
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
      b_[slot(1)][row] = {{b.at[0] * pass_.b_scale, b.at[1] * pass_.b_scale}};
      u_[slot(0)][row] = staging.u[r % kPlanesAhead][row].lanes[lane_];
    });
    __syncthreads();
    Fetch(z + kPlanesAhead, r % kPlanesAhead);

#pragma unroll
    for (int lag = 1; lag <= kStages; ++lag) {
      if (lag == 3 && pass_.sweeps == 1) break;
      Relax(z - lag, lag - 1, parity, u_[slot(lag)], u_[slot(lag + 1)], u_[slot(lag - 1)],
            b_[slot(lag)]);
    }
    Store(z - kStages, u_[slot(kStages)]);
  }

  const Pass<T>& pass_;
  Shared<T>& shared_;
  const int lane_ = static_cast<int>(threadIdx.x);
  const int warp_ = static_cast<int>(threadIdx.y);
  const Tile band_;

  // This thread's first cell in plane 0, and a bit for each of its cells that it is to move.
  const T* from_;
  const T* b_from_;
  T* to_;
  int fetched_ = 0;
  int stored_ = 0;

  // Where the cells that it fetches wrap round.
  int row_shifts_[kHeight];
  int column_shifts_[2];

  const T* inverses_[kHeight];
  Plane u_[kRing] = {};
  Plane b_[kRing] = {};
};

template <typename T, Variant kVariant>
__global__ void __launch_bounds__(kLanes* kWarps)
    SweepColumns(const __grid_constant__ Pass<T> pass, const Tiles along_x, const Tiles along_y,
                 const Tiles bands) {
  extern __shared__ double2 memory[];
  int system = static_cast<int>(blockIdx.x);
  const Tile across = along_x.Peel(system);
  const Tile down = along_y.Peel(system);
  const Tile band = bands.Peel(system);
  if (pass.systems.Skips(system)) return;
  Column<T, kVariant>(pass, *reinterpret_cast<Shared<T>*>(memory), system, across, down, band)
      .Run();
}

template <typename T>
const std::array kKernels = {SweepColumns<T, Variant::kPlain>,
                             SweepColumns<T, Variant::kOverRelaxed>,
                             SweepColumns<T, Variant::kGeneral>};

template <typename T>
absl::Status Launch(Stream& stream, const Pass<T>& pass) {
  const auto& [size, periodic] = pass.stencil.lattice;
  const Tiles along_x(size[2], 2 * kLanes, kStages, Tiles::EndsOf(periodic[2]));
  const Tiles along_y(size[1], kWarps * kRows<T>, kStages, Tiles::EndsOf(periodic[1]));
  const int64_t columns = pass.systems.count * along_x.count() * along_y.count();
  const Tiles bands = Bands(size[0], kStages, columns, GpuOf(stream).multiprocessors);
  RETURN_IF_ERROR(CheckBlocks(columns * bands.count()));
  const auto kernel = kKernels<T>[VariantOf(pass)];
  kernel<<<columns * bands.count(), dim3(kLanes, kWarps), sizeof(Shared<T>), Handle(stream)>>>(
      pass, along_x, along_y, bands);
  return LaunchStatus();
}

// Small planes would leave most of a block idle.
int MostSweeps(const grid::Lattice& lattice) {
  return IsAtLeast(lattice, {1, 24, 24}, {2 * kStages, 64, 64}) ? kStages / 2 : 0;
}

// A GPU with too little shared memory sweeps a colour at a time.
template <typename T>
void Add(Registry& registry) {
  for (const auto kernel : kKernels<T>) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared<T>));
  }
  if (LaunchStatus().ok()) AddBlockedSweeps<Stencil<T>>(registry, Launch<T>, {MostSweeps});
}

}  // namespace

void AddColumnSweeps(Registry& registry) {
  Add<float>(registry);
  Add<double>(registry);
}

}  // namespace headrace::cuda
