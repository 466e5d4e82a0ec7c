// A flat level's way down a V-cycle, and its way up, in one launch each.
//
// The descent reads b and writes the smoothed iterate and the coarse b: 9 bytes a cell beside any
// stored stencil, which is read once. The ascent moves 13. A thread keeps one coarse cell's two by
// two fine cells and their rows in registers, and trades values through shared memory. Tiles
// overlap by as far as the sweeps carry the error at a tile's rim.
#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/grid/tiles.h"
#include "kernels/solve/grid/cycle_kernels.h"

namespace headrace::cuda {
namespace {

using grid::StepTo;
using grid::Unrolled;

// A thread's cells are numbered 2 y + x. A tile has kSide threads each way.
constexpr int kQuad = 4;
constexpr int kSide = 32;

// In threads, for two sweeps. Four colours carry an error twice as far along x as along y.
static_assert(grid::kSmoothingSweeps == 2);
struct Halo {
  int y;
  int x;
};
template <typename Stencil>
constexpr Halo kDescentHalo = Stencil::kStar ? Halo{3, 3} : Halo{2, 4};
template <typename Stencil>
constexpr Halo kAscentHalo = Stencil::kStar ? Halo{2, 2} : Halo{2, 4};

// A value for each cell of a tile, and for a rim around it.
struct Board {
  float at[kSide + 2][kQuad][kSide + 2];

  __device__ float& Own(int i) { return at[threadIdx.y + 1][i][threadIdx.x + 1]; }

  // The neighbours of cell `i`, where `own` holds this thread's values.
  __device__ auto Around(int i, const float (&own)[kQuad]) const {
    return [this, i, &own](int neighbour) {
      const int y = i / 2 + StepTo(neighbour, 1);
      const int x = i % 2 + StepTo(neighbour, 2);
      const int cell = 2 * (y & 1) + (x & 1);
      if (y >> 1 == 0 && x >> 1 == 0) return own[cell];
      return at[threadIdx.y + 1 + (y >> 1)][cell][threadIdx.x + 1 + (x >> 1)];
    };
  }

  __device__ void Publish(const float (&own)[kQuad]) {
    Unrolled<0, kQuad>([&](int i) { Own(i) = own[i]; });
    if (threadIdx.x < 2 * kQuad) {
      const unsigned cell = threadIdx.x / 2;
      at[threadIdx.y + 1][cell][threadIdx.x % 2 * (kSide + 1)] = 0;
    }
    if (threadIdx.y == 0) {
      for (unsigned i = threadIdx.x; i < kQuad * (kSide + 2); i += kSide) {
        (&at[0][0][0])[i] = (&at[blockDim.y + 1][0][0])[i] = 0;
      }
    }
    __syncthreads();
  }
};

template <typename Stencil>
struct Quad {
  int64_t system;
  grid::Point coarse;
  bool owned;
  bool inside[kQuad];
  int index[kQuad];
  typename Stencil::Row rows[kQuad];
  float b[kQuad];
  float u[kQuad] = {};

  // A cell beyond a wall loads like the last one within, and stays 0.
  __device__ Quad(const grid::Leg<Stencil>& leg, int system, Tile down, Tile across, bool inner)
      : system(system) {
    const grid::Lattice& lattice = leg.stencil.lattice;
    const int at[] = {0, down.origin + static_cast<int>(threadIdx.y),
                      across.origin + static_cast<int>(threadIdx.x)};
    owned = down.Owns(at[1]) && across.Owns(at[2]);
    int fine[grid::kAxes][2] = {};
    bool within[grid::kAxes][2] = {};
    coarse = {.inner = {false, inner, inner}};
    Unrolled<1, grid::kAxes>([&](int axis) {
      const int size = leg.interpolation.coarse.size[axis];
      int i = at[axis];
      if (!inner && lattice.periodic[axis]) i = (i % size + size) % size;
      within[axis][0] = inner || i < size;
      within[axis][1] = inner || 2 * i + 1 < lattice.size[axis];
      coarse.at[axis] = within[axis][0] ? i : size - 1;
      fine[axis][0] = 2 * coarse[axis];
      fine[axis][1] = within[axis][1] ? fine[axis][0] + 1 : lattice.size[axis] - 1;
    });
    Unrolled<0, kQuad>([&](int i) {
      const grid::Point p = {{0, fine[1][i / 2], fine[2][i % 2]}, {false, inner, inner}};
      inside[i] = within[1][i / 2] && within[2][i % 2];
      index[i] = lattice.Index(p);
      b[i] = lattice.Of(system, leg.b)[index[i]];
      rows[i] = leg.stencil.RowAt(p);
      if (!inside[i]) rows[i].inverse = 0;
    });
  }

  __device__ void Smooth(Board& board, Direction direction) {
    constexpr int kColours = Stencil::kStar ? 2 : 4;
    board.Publish(u);
    Unrolled<0, grid::kSmoothingSweeps * kColours>([&](int step) {
      const int colour = (direction == Direction::kForward ? step : ~step) & (kColours - 1);
      Unrolled<0, kQuad>([&](int i) {
        if ((Stencil::kStar ? (i / 2 + i) % 2 : i) != colour) return;
        constexpr float kOmega = grid::kSmoothingOmega<Stencil>;
        const float balanced = (b[i] + Pull(rows[i], board.Around(i, u))) * rows[i].inverse;
        board.Own(i) = u[i] = kOmega == 1 ? balanced : grid::OverRelax(u[i], balanced, kOmega);
      });
      __syncthreads();
    });
  }

  __device__ void Store(float* vector) const {
    Unrolled<0, kQuad>([&](int i) {
      if (owned && inside[i]) vector[index[i]] = u[i];
    });
  }
};

template <typename Stencil>
__device__ void Run(const grid::Descent<Stencil>& descent, Quad<Stencil> quad, Board* boards) {
  Board& iterate = boards[0];
  Board& residual = boards[1];
  const grid::Interpolation& interpolation = descent.leg.interpolation;
  quad.Smooth(iterate, Direction::kForward);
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
__device__ void Run(const grid::Ascent<Stencil>& ascent, Quad<Stencil> quad, Board* boards) {
  const grid::Interpolation& interpolation = ascent.leg.interpolation;
  const float* const smoothed = interpolation.fine.Of(quad.system, ascent.leg.smoothed);
  Unrolled<0, kQuad>([&](int i) { quad.u[i] = smoothed[quad.index[i]]; });
  interpolation.Spread<2>(quad.coarse, interpolation.coarse.Of(quad.system, ascent.coarse_x),
                          [&](int child, float share) {
                            const int i = 2 * StepTo(child, 1) + StepTo(child, 2);
                            quad.u[i] = quad.inside[i] ? quad.u[i] + share : 0;
                          });
  quad.Smooth(boards[0], Direction::kBackward);
  quad.Store(interpolation.fine.Of(quad.system, ascent.x));
}

// A constant stencil takes so few registers that one tile can load while another sweeps.
template <typename Kernel>
constexpr int kTilesAtOnce =
    std::is_same_v<decltype(Kernel::leg.stencil), grid::ConstantStencil<float, 2>> ? 2 : 1;

template <typename Kernel>
__global__ void __launch_bounds__(kSide* kSide, kTilesAtOnce<Kernel>)
    RunLeg(const __grid_constant__ Kernel kernel, const Tiles along_y, const Tiles along_x) {
  __shared__ Board boards[2];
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
    Run(kernel, Quad(kernel.leg, system, down, across, /*inner=*/true), boards);
  } else {
    Run(kernel, Quad(kernel.leg, system, down, across, /*inner=*/false), boards);
  }
}

template <typename Kernel>
void AddLeg(Registry& registry, Halo halo) {
  registry.AddKernel<Kernel>([halo](Stream& stream, const Kernel& kernel) {
    const grid::Interpolation& interpolation = kernel.leg.interpolation;
    const auto tiles = [&](int axis, int halo) {
      return Tiles(interpolation.coarse.size[axis], kSide, halo,
                   Tiles::EndsOf(interpolation.fine.periodic[axis]));
    };
    const Tiles along_y = tiles(1, halo.y);
    const Tiles along_x = tiles(2, halo.x);
    const int64_t blocks = kernel.leg.systems.count * along_y.count() * along_x.count();
    RETURN_IF_ERROR(CheckBlocks(blocks));
    const int rows =
        interpolation.coarse.size[1] + (interpolation.fine.periodic[1] ? 2 * halo.y : 0);
    RunLeg<<<blocks, dim3(kSide, std::min(rows, kSide)), 0, Handle(stream)>>>(kernel, along_y,
                                                                              along_x);
    return LaunchStatus();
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
