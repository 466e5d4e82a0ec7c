// What the sweeps by strips, by columns and by tiles share.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cuda/grid/async_copy.cuh"
#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/grid/tiles.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::cuda {

inline constexpr int kLanes = 32;

// A streaming kernel is compiled for the two usual cases, and once more for the rest: periodic
// axes, and relaxing twice.
enum class Variant : uint8_t { kPlain, kOverRelaxed, kGeneral };

// A Variant's number.
template <typename Pass>
int VariantOf(const Pass& pass) {
  const bool wraps = std::ranges::count(pass.stencil.lattice.periodic, true) > 0;
  if (wraps || pass.first_twice != Pass::kNever) return static_cast<int>(Variant::kGeneral);
  return static_cast<int>(pass.omega == 1 ? Variant::kPlain : Variant::kOverRelaxed);
}

// What half-sweep number `half` of a pass makes of `u`.
template <Variant kVariant, typename Pass, typename T>
__device__ T Relaxed(const Pass& pass, int half, T u, T balanced) {
  if (kVariant == Variant::kPlain) return balanced;
  if (kVariant == Variant::kOverRelaxed) return grid::OverRelax(u, balanced, pass.omega);
  return grid::Relaxed(u, balanced, pass.omega, half >= pass.first_twice);
}

// One axis of a lattice, as a tile that overhangs it by less than its size sees it.
template <Variant kVariant>
struct Span {
  int size;
  bool periodic;

  __device__ Span(const grid::Lattice& lattice, int axis)
      : size(lattice.size[axis]),
        periodic(kVariant == Variant::kGeneral && lattice.periodic[axis]) {}

  __device__ bool Has(int i) const { return periodic || Within(i, size); }

  // What takes a coordinate that it Has into [0, size).
  __device__ int Shift(int i) const { return !periodic ? 0 : i < 0 ? size : i >= size ? -size : 0; }
};

// Whether each axis is as long as `shortest`, or if it is periodic, as `shortest_periodic`.
inline bool IsAtLeast(const grid::Lattice& lattice, const int (&shortest)[grid::kAxes],
                      const int (&shortest_periodic)[grid::kAxes]) {
  for (int axis = 0; axis < grid::kAxes; ++axis) {
    if (lattice.size[axis] < (lattice.periodic[axis] ? shortest_periodic : shortest)[axis]) {
      return false;
    }
  }
  return true;
}

template <typename Stencil>
void AddBlockedSweeps(Registry& registry, Launcher<grid::BlockedSweeps<Stencil>> launcher,
                      grid::BlockedSweepLimit<Stencil> limit) {
  registry.AddKernel(std::move(launcher));
  registry.Add(std::make_shared<decltype(limit)>(limit));
}

}  // namespace headrace::cuda
