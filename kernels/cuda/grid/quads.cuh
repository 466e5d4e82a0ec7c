// Sweeping a tile of a flat grid within a block.
//
// A thread keeps two by two cells and their rows in registers, and trades values through shared
// memory. Tiles overlap by as far as the sweeps carry the error at a tile's rim.
#pragma once

#include "kernels/cuda/grid/tiles.h"
#include "kernels/solve/grid/stencils.h"

namespace headrace::cuda {

using grid::StepTo;
using grid::Unrolled;

// A thread's cells are numbered 2 y + x. A tile has at most kSide threads each way.
inline constexpr int kQuad = 4;
inline constexpr int kSide = 32;

// In threads.
struct Halo {
  int y;
  int x;
};

// A value for each cell of a tile, and for a rim around it.
template <typename T>
struct Board {
  T at[kSide + 2][kQuad][kSide + 2];

  __device__ T& Own(int i) { return at[threadIdx.y + 1][i][threadIdx.x + 1]; }

  // The neighbours of cell `i`, where `own` holds this thread's values.
  __device__ auto Around(int i, const T (&own)[kQuad]) const {
    return [this, i, &own](int neighbour) {
      const int y = i / 2 + StepTo(neighbour, 1);
      const int x = i % 2 + StepTo(neighbour, 2);
      const int cell = 2 * (y & 1) + (x & 1);
      if (y >> 1 == 0 && x >> 1 == 0) return own[cell];
      return at[threadIdx.y + 1 + (y >> 1)][cell][threadIdx.x + 1 + (x >> 1)];
    };
  }

  __device__ void Publish(const T (&own)[kQuad]) {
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
  using T = typename Stencil::Real;

  int64_t system;
  grid::Point coarse;
  bool owned;
  bool inside[kQuad];
  int index[kQuad];
  typename Stencil::Row rows[kQuad];
  T b[kQuad];
  T u[kQuad] = {};

  // The tiles count quads. A cell beyond a wall loads like the last one within, and stays 0.
  __device__ Quad(const Stencil& stencil, const T* all_b, int system, Tile down, Tile across,
                  bool inner)
      : system(system) {
    const grid::Lattice& lattice = stencil.lattice;
    const int at[] = {0, down.origin + static_cast<int>(threadIdx.y),
                      across.origin + static_cast<int>(threadIdx.x)};
    owned = down.Owns(at[1]) && across.Owns(at[2]);
    int fine[grid::kAxes][2] = {};
    bool within[grid::kAxes][2] = {};
    coarse = {.inner = {false, inner, inner}};
    Unrolled<1, grid::kAxes>([&](int axis) {
      const int size = (lattice.size[axis] + 1) >> 1;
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
      b[i] = lattice.Of(system, all_b)[index[i]];
      rows[i] = stencil.RowAt(p);
      if (!inside[i]) rows[i].inverse = 0;
    });
  }

  // Gives each cell of a colour `relaxed(u, balanced)`. The board must hold the tile's u.
  __device__ void Relax(Board<T>& board, int colour, const auto& relaxed) {
    Unrolled<0, kQuad>([&](int i) {
      if ((Stencil::kStar ? (i / 2 + i) % 2 : i) != colour) return;
      const T balanced = (b[i] + Pull(rows[i], board.Around(i, u))) * rows[i].inverse;
      board.Own(i) = u[i] = relaxed(u[i], balanced);
    });
    __syncthreads();
  }

  __device__ void Store(T* vector) const {
    Unrolled<0, kQuad>([&](int i) {
      if (owned && inside[i]) vector[index[i]] = u[i];
    });
  }
};

// Launches `kernel(arguments, along_y, along_x)` with a block for each tile of each system.
template <typename Arguments>
absl::Status LaunchOnQuads(Stream& stream, void (*kernel)(Arguments, Tiles, Tiles),
                           const Arguments& arguments, const grid::Lattice& lattice,
                           int64_t systems, Halo halo, int height = kSide) {
  const auto quads = [&](int axis) { return (lattice.size[axis] + 1) / 2; };
  const Tiles along_y(quads(1), height, halo.y, Tiles::EndsOf(lattice.periodic[1]));
  const Tiles along_x(quads(2), kSide, halo.x, Tiles::EndsOf(lattice.periodic[2]));
  const int64_t blocks = systems * along_y.count() * along_x.count();
  RETURN_IF_ERROR(CheckBlocks(blocks));
  const int rows = std::min(quads(1) + (lattice.periodic[1] ? 2 * halo.y : 0), height);
  kernel<<<blocks, dim3(kSide, rows), 0, Handle(stream)>>>(arguments, along_y, along_x);
  return LaunchStatus();
}

}  // namespace headrace::cuda
