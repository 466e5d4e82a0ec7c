// A flat level's way down a V-cycle, and its way up, in one launch each.
//
// The descent reads b and writes the smoothed iterate and the coarse b: 9 bytes a cell beside any
// stored stencil, which is read once. The ascent moves 13. A thread has one coarse cell's quad.
#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/grid/quads.cuh"
#include "kernels/solve/grid/cycle_kernels.h"

namespace headrace::cuda {
namespace {

// For two sweeps. Four colours carry an error twice as far along x as along y.
static_assert(grid::kSmoothingSweeps == 2);
template <typename Stencil>
constexpr Halo kDescentHalo = Stencil::kStar ? Halo{3, 3} : Halo{2, 4};
template <typename Stencil>
constexpr Halo kAscentHalo = Stencil::kStar ? Halo{2, 2} : Halo{2, 4};

template <typename Stencil>
__device__ void Smooth(Quad<Stencil>& quad, Board<float>& board, Direction direction) {
  constexpr int kColours = Stencil::kStar ? 2 : 4;
  board.Publish(quad.u);
  Unrolled<0, grid::kSmoothingSweeps * kColours>([&](int step) {
    const int colour = (direction == Direction::kForward ? step : ~step) & (kColours - 1);
    quad.Relax(board, colour, [](float u, float balanced) {
      constexpr float kOmega = grid::kSmoothingOmega<Stencil>;
      return kOmega == 1 ? balanced : grid::OverRelax(u, balanced, kOmega);
    });
  });
}

template <typename Stencil>
__device__ void Run(const grid::Descent<Stencil>& descent, Quad<Stencil> quad,
                    Board<float>* boards) {
  Board<float>& iterate = boards[0];
  Board<float>& residual = boards[1];
  const grid::Interpolation& interpolation = descent.leg.interpolation;
  Smooth(quad, iterate, Direction::kForward);
  quad.Store(interpolation.fine.Of(quad.system, descent.leg.smoothed));
  float r[kQuad];
  Unrolled<0, kQuad>(
      [&](int i) { r[i] = quad.b[i] - Multiply(quad.rows[i], iterate.Around(i, quad.u)); });
  residual.Publish(r);
  if (!quad.owned) return;
  interpolation.coarse.Of(quad.system, descent.coarse_b)[interpolation.coarse.Index(quad.coarse)] =
      interpolation.Gather<2>(quad.coarse, residual.Around(0, r));
}

template <typename Stencil>
__device__ void Run(const grid::Ascent<Stencil>& ascent, Quad<Stencil> quad, Board<float>* boards) {
  const grid::Interpolation& interpolation = ascent.leg.interpolation;
  const float* const smoothed = interpolation.fine.Of(quad.system, ascent.leg.smoothed);
  Unrolled<0, kQuad>([&](int i) { quad.u[i] = smoothed[quad.index[i]]; });
  interpolation.Spread<2>(quad.coarse, interpolation.coarse.Of(quad.system, ascent.coarse_x),
                          [&](int child, float share) {
                            const int i = 2 * StepTo(child, 1) + StepTo(child, 2);
                            quad.u[i] = quad.inside[i] ? quad.u[i] + share : 0;
                          });
  Smooth(quad, boards[0], Direction::kBackward);
  quad.Store(interpolation.fine.Of(quad.system, ascent.x));
}

// The multiprocessors of data-centre GPUs hold 2,048 threads, and those of the others 1,536.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
constexpr int kTilesThatFit = 2;
#else
constexpr int kTilesThatFit = 1;
#endif

// A constant stencil takes so few registers that one tile can load while another sweeps.
template <typename Kernel>
constexpr int kTilesAtOnce =
    std::is_same_v<decltype(Kernel::leg.stencil), grid::ConstantStencil<float, 2>> ? kTilesThatFit
                                                                                   : 1;

template <typename Kernel>
__global__ void __launch_bounds__(kSide* kSide, kTilesAtOnce<Kernel>)
    RunLeg(const __grid_constant__ Kernel kernel, const Tiles along_y, const Tiles along_x) {
  __shared__ Board<float> boards[2];
  int system = static_cast<int>(blockIdx.x);
  const Tile across = along_x.Peel(system);
  const Tile down = along_y.Peel(system);
  if (kernel.leg.systems.Skips(system)) return;
  // Lets the compiler drop the tests for axes that are not halved.
  const bool* const halved = kernel.leg.interpolation.halved;
  __builtin_assume(!halved[0] && halved[1] && halved[2]);
  // Most tiles touch no wall, and get code of their own that tests for none.
  const int* const size = kernel.leg.interpolation.coarse.size;
  if (min(down.origin, across.origin) > 0 && down.origin + kSide < size[1] &&
      across.origin + kSide < size[2]) {
    Run(kernel, Quad(kernel.leg.stencil, kernel.leg.b, system, down, across, /*inner=*/true),
        boards);
  } else {
    Run(kernel, Quad(kernel.leg.stencil, kernel.leg.b, system, down, across, /*inner=*/false),
        boards);
  }
}

template <typename Kernel>
void AddLeg(Registry& registry, Halo halo) {
  registry.AddKernel<Kernel>([halo](Stream& stream, const Kernel& kernel) {
    return LaunchOnQuads(stream, RunLeg<Kernel>, kernel, kernel.leg.stencil.lattice,
                         kernel.leg.systems.count, halo);
  });
}

template <typename Stencil>
void Add(Registry& registry) {
  AddLeg<grid::Descent<Stencil>>(registry, kDescentHalo<Stencil>);
  AddLeg<grid::Ascent<Stencil>>(registry, kAscentHalo<Stencil>);
}

}  // namespace

void AddFusedLegs(Registry& registry) {
  Add<grid::ConstantStencil<float, 2>>(registry);
  Add<grid::FaceStencil<float, 2>>(registry);
  Add<grid::BoxStencil<2>>(registry);
}

}  // namespace headrace::cuda
