// Several red-black sweeps of a flat grid with variable coefficients, in one pass over memory.
//
// Reads u, b, two links and the ground, and writes the next u: six elements a cell for the whole
// pass, where a launch per colour moves twelve for each sweep.
#include "kernels/cuda/grid/blocked_sweeps.cuh"
#include "kernels/cuda/grid/quads.cuh"

namespace headrace::cuda {
namespace {

template <typename T>
using Stencil = grid::FaceStencil<T, 2>;
template <typename T>
using Pass = grid::BlockedSweeps<Stencil<T>>;

constexpr int kMostSweeps = 4;

// In threads: as many as have registers for a quad.
template <typename T>
constexpr int kHeight = sizeof(T) == 4 ? kSide : 24;

template <typename T>
__global__ void __launch_bounds__(kSide* kHeight<T>)
    SweepTiles(const __grid_constant__ Pass<T> pass, const Tiles along_y, const Tiles along_x) {
  __shared__ Board<T> board;
  int system = static_cast<int>(blockIdx.x);
  const Tile across = along_x.Peel(system);
  const Tile down = along_y.Peel(system);
  if (pass.systems.Skips(system)) return;
  const grid::Lattice& lattice = pass.stencil.lattice;
  Quad quad(pass.stencil, pass.b, system, down, across, /*inner=*/false);
  Unrolled<0, kQuad>([&](int i) {
    quad.b[i] *= pass.b_scale;
    if (pass.from != nullptr && quad.inside[i]) {
      quad.u[i] = lattice.Of(system, pass.from)[quad.index[i]];
    }
  });
  board.Publish(quad.u);
  for (int half = 0; half < 2 * pass.sweeps; ++half) {
    quad.Relax(board, (half + pass.first_parity) % 2, [&](T u, T balanced) {
      return Relaxed<Variant::kGeneral>(pass, half, u, balanced);
    });
  }
  quad.Store(lattice.Of(system, pass.to));
}

// A sweep carries the error at a tile's rim one quad further in.
template <typename T>
absl::Status Launch(Stream& stream, const Pass<T>& pass) {
  return LaunchOnQuads(stream, SweepTiles<T>, pass, pass.stencil.lattice, pass.systems.count,
                       {pass.sweeps, pass.sweeps}, kHeight<T>);
}

// Short rows would leave most of a warp idle.
int MostSweeps(const grid::Lattice& lattice) {
  return IsAtLeast(lattice, {1, 1, 24}, {1, 2, 24}) ? kMostSweeps : 0;
}

}  // namespace

void AddTileSweeps(Registry& registry) {
  AddBlockedSweeps<Stencil<float>>(registry, Launch<float>, {MostSweeps});
  AddBlockedSweeps<Stencil<double>>(registry, Launch<double>, {MostSweeps});
}

}  // namespace headrace::cuda
