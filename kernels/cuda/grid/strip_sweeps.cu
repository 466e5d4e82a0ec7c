// Several red-black sweeps of the five-point stencil in one pass over memory.
//
// Reads u and b and writes the next u: three elements a cell for the whole pass, where a launch per
// colour moves six for each sweep. A warp streams a strip down the rows with its half-sweeps in
// flight in registers, each one row behind the one before. Strips overlap by as many cells as
// there are half-sweeps. Rows come and go through shared memory, so that loads run ahead without
// taking registers, and rows of any alignment move in whole sectors.
#include "kernels/cuda/grid/blocked_sweeps.cuh"

namespace headrace::cuda {
namespace {

using grid::Unrolled;

template <typename T>
using Stencil = grid::ConstantStencil<T, 2>;
template <typename T>
using Pass = grid::BlockedSweeps<Stencil<T>>;

constexpr int kLaneCells = 4;
constexpr int kStripCells = kLanes * kLaneCells;

// Tuned on an H100: more half-sweeps in flight would leave registers for too few warps.
template <typename T>
constexpr int kStages = sizeof(T) == 4 ? 12 : 8;
template <typename T>
constexpr int kWarpsPerMultiprocessor = sizeof(T) == 4 ? 12 : 8;
constexpr int kRowsAhead = 4;

template <typename T>
struct alignas(16) LaneCells {
  T at[kLaneCells];
};

template <typename T>
union StripRow {
  T cells[kStripCells];
  LaneCells<T> lanes[kLanes];
};

template <typename T>
struct Staging {
  StripRow<T> u[kRowsAhead];
  StripRow<T> b[kRowsAhead];
  StripRow<T> out;
};

template <typename T, Variant kVariant>
class Strip {
 public:
  __device__ Strip(const Pass<T>& pass, Staging<T>& staging, int system, Tile across, Tile band)
      : pass_(pass),
        staging_(staging),
        across_(across),
        band_(band),
        origin_(int64_t{system} * pass.stencil.lattice.cells() + across.origin + lane_) {
    Unrolled<0, kLaneCells>([&](int i) { inverse_[i] = Inverse(Stencil<T>::kInner, i); });
  }

  __device__ void Run() {
    // Starting a row earlier swaps the colours.
    int y = band_.origin - pass_.first_parity;
    for (int i = 0; i < kRowsAhead; ++i) Fetch(y + i);
    for (; y < band_.end + kHalo; y += kRowsPerTurn) {
      const bool plain = 2 * pass_.sweeps == kHalo && y > kHalo && y + kRowsPerTurn <= rows().size;
      plain ? Advance<false>(y) : Advance<true>(y);
    }
  }

 private:
  static constexpr int kHalo = kStages<T>;
  static constexpr int kRing = kHalo + 2;

  // One of each parity. Unrolling the whole ring would save turning it, but the longer loop is
  // slower.
  static constexpr int kRowsPerTurn = 2;

  __device__ Span<kVariant> rows() const { return {pass_.stencil.lattice, 1}; }
  __device__ Span<kVariant> columns() const { return {pass_.stencil.lattice, 2}; }

  // It is 0 beyond the walls, which keeps u at 0 there.
  __device__ T Inverse(int row_edge, int i) const {
    const int x = across_.origin + lane_ * kLaneCells + i;
    const Stencil<T>& stencil = pass_.stencil;
    return columns().Has(x)
               ? stencil.inverse[stencil.kBoth][row_edge][stencil.EdgeOf({{0, 0, x}}, 2)]
               : 0;
  }

  __device__ void Fetch(int y) const {
    const bool needed = rows().Has(y) && y < band_.end + kHalo;
    const int64_t row = origin_ + int64_t{y + rows().Shift(y)} * columns().size;
    T* const u = staging_.u[y & (kRowsAhead - 1)].cells + lane_;
    T* const b = staging_.b[y & (kRowsAhead - 1)].cells + lane_;
    Unrolled<0, kLaneCells>([&](int i) {
      const int at = i * kLanes;
      const int x = across_.origin + lane_ + at;
      const bool inside = needed & columns().Has(x);
      const int from = at + columns().Shift(x);
      CopyOrClear(b + at, pass_.b + row + from, inside);
      CopyOrClear(u + at, pass_.from + row + from, inside & (pass_.from != nullptr));
    });
    __pipeline_commit();
  }

  __device__ void Store(int y, const LaneCells<T>& u) const {
    if (!band_.Owns(y)) return;
    staging_.out.lanes[lane_] = u;
    __syncwarp();
    T* const row = pass_.to + origin_ + int64_t{y} * columns().size;
    Unrolled<0, kLaneCells>([&](int i) {
      const int at = i * kLanes + lane_;
      if (across_.Owns(across_.origin + at)) row[i * kLanes] = staging_.out.cells[at];
    });
  }

  // Relaxes every other cell of a row, from `first` on.
  __device__ void Relax(int half, int first, LaneCells<T>& u, const LaneCells<T>& north,
                        const LaneCells<T>& south, const LaneCells<T>& b,
                        const T (&inverse)[kLaneCells]) const {
    const T beyond = first == 0 ? __shfl_up_sync(~0U, u.at[kLaneCells - 1], 1)
                                : __shfl_down_sync(~0U, u.at[0], 1);
    Unrolled<0, kLaneCells / 2>([&](int pair) {
      const int i = 2 * pair + first;
      const T pull = Stencil<T>::PullOf(pass_.stencil.weight, [&](int axis, int step) {
        if (axis == 1) return (step < 0 ? north : south).at[i];
        return Within(i + step, kLaneCells) ? u.at[(i + step) & (kLaneCells - 1)] : beyond;
      });
      const T balanced = (b.at[i] + pull) * inverse[i];
      u.at[i] = Relaxed<kVariant>(pass_, half, u.at[i], balanced);
    });
  }

  // Takes in the rows from `top` on. That needs no care if the pass has all its sweeps to do, and
  // they meet neither the first row nor the last.
  template <bool kCareful>
  __device__ void Advance(int top) {
#pragma unroll
    for (int r = 0; r < kRowsPerTurn; ++r) {
      const auto slot = [r](int lag) { return (r - lag + kRing) % kRing; };
      const int y = top + r;
      __pipeline_wait_prior(kRowsAhead - 1);
      __syncwarp();
      u_[slot(0)] = staging_.u[y & (kRowsAhead - 1)].lanes[lane_];
      b_[slot(0)] = staging_.b[y & (kRowsAhead - 1)].lanes[lane_];
      __syncwarp();
      Fetch(y + kRowsAhead);
      Unrolled<0, kLaneCells>([&](int i) { b_[slot(0)].at[i] *= pass_.b_scale; });
#pragma unroll
      for (int lag = 1; lag <= kHalo; ++lag) {
        if (kCareful && (lag > 2 * pass_.sweeps || !rows().Has(y - lag))) continue;
        T inverse[kLaneCells] = {inverse_[0], inverse_[1], inverse_[2], inverse_[3]};
        if (kCareful && !Within(y - lag - 1, max(rows().size - 2, 0))) {
          const int edge = pass_.stencil.EdgeOf({{0, y - lag, 0}}, 1);
          Unrolled<0, kLaneCells>([&](int i) { inverse[i] = Inverse(edge, i); });
        }
        Relax(lag - 1, (r + 1) % 2, u_[slot(lag)], u_[slot(lag + 1)], u_[slot(lag - 1)],
              b_[slot(lag)], inverse);
      }
      Store(y - kHalo, u_[slot(kHalo)]);
    }
    Turn(u_);
    Turn(b_);
  }

  __device__ static void Turn(LaneCells<T> (&ring)[kRing]) {
    LaneCells<T> turned[kRing];
    Unrolled<0, kRing>([&](int i) { turned[i] = ring[(i + kRowsPerTurn) % kRing]; });
    Unrolled<0, kRing>([&](int i) { ring[i] = turned[i]; });
  }

  const Pass<T>& pass_;
  Staging<T>& staging_;
  const int lane_ = static_cast<int>(threadIdx.x);
  const Tile across_;
  const Tile band_;
  const int64_t origin_;  // Of the first cell that this lane moves, in row 0.
  T inverse_[kLaneCells];
  LaneCells<T> u_[kRing] = {};
  LaneCells<T> b_[kRing] = {};
};

template <typename T, Variant kVariant>
__global__ void __launch_bounds__(kLanes, kWarpsPerMultiprocessor<T>)
    SweepStrips(const __grid_constant__ Pass<T> pass, const Tiles strips, const Tiles bands) {
  __shared__ Staging<T> staging;
  int system = static_cast<int>(blockIdx.x);
  const Tile across = strips.Peel(system);
  const Tile band = bands.Peel(system);
  if (pass.systems.Skips(system)) return;
  Strip<T, kVariant>(pass, staging, system, across, band).Run();
}

template <typename T>
const std::array kKernels = {SweepStrips<T, Variant::kPlain>, SweepStrips<T, Variant::kOverRelaxed>,
                             SweepStrips<T, Variant::kGeneral>};

template <typename T>
absl::Status Launch(Stream& stream, const Pass<T>& pass) {
  const int* size = pass.stencil.lattice.size;
  const Tiles strips(size[2], kStripCells, kStages<T>, Tiles::Ends::kOverhanging);
  const Tiles bands = Bands(size[1], kStages<T>, pass.systems.count * strips.count(),
                            GpuOf(stream).multiprocessors * kWarpsPerMultiprocessor<T>);
  const int64_t blocks = pass.systems.count * strips.count() * bands.count();
  RETURN_IF_ERROR(CheckBlocks(blocks));
  const auto kernel = kKernels<T>[VariantOf(pass)];
  kernel<<<blocks, kLanes, 0, Handle(stream)>>>(pass, strips, bands);
  return LaunchStatus();
}

// A warp takes a piece of a row, so short rows would leave most of it idle.
template <typename T>
int MostSweeps(const grid::Lattice& lattice) {
  return IsAtLeast(lattice, {1, 1, 24}, {1, kStages<T> + 2, kStripCells}) ? kStages<T> / 2 : 0;
}

}  // namespace

void AddStripSweeps(Registry& registry) {
  AddBlockedSweeps<Stencil<float>>(registry, Launch<float>, {MostSweeps<float>});
  AddBlockedSweeps<Stencil<double>>(registry, Launch<double>, {MostSweeps<double>});
}

}  // namespace headrace::cuda
