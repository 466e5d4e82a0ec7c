// Multicolour Gauss-Seidel on any stencil.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::grid {

// In the order of a forward sweep. The last plane of an axis with a seam has colours of its own.
std::vector<Colour> RedAndBlack(const Lattice& lattice);
std::vector<Colour> ColoursByParity(const Lattice& lattice);

template <typename Stencil>
class Sweeper {
 public:
  using T = typename Stencil::Real;

  struct Vectors {
    const T* b;
    const T* from;  // Null for zeros; only read, unless it is `to`.
    T* to;
    T* spare;  // Only for blocked sweeps that need several passes, or that end where they start.
  };

  // The stencil is that of the operator times `b_scale`.
  Sweeper(Device& device, const Stencil& stencil, T b_scale = 1)
      : stencil_(stencil),
        b_scale_(b_scale),
        colours_(Stencil::kStar ? RedAndBlack(stencil.lattice) : ColoursByParity(stencil.lattice)) {
    const auto* limit = device.registry().Find<BlockedSweepLimit<Stencil>>();
    // A warp takes a piece of a row, so short rows would leave most of it idle.
    constexpr int kShortestBlockedRow = 16;
    if (limit != nullptr && std::ranges::count(stencil.lattice.periodic, true) == 0 &&
        stencil.lattice.size[kX] >= kShortestBlockedRow) {
      sweeps_per_pass_ = limit->most_sweeps;
    }
  }

  // Blocked sweeps are quickest from one vector to another, and the others in place.
  bool blocked() const { return sweeps_per_pass_ > 0; }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const Vectors& vectors) const {
    const Direction direction = relaxation.direction;
    const auto omega = static_cast<T>(relaxation.omega);
    if (blocked() && count > 1 && (direction != Direction::kSymmetric || omega == 1)) {
      SweepInPasses(stream, systems, direction == Direction::kBackward ? 1 : 0, omega, count,
                    vectors);
      // Relaxing a colour twice running changes nothing, so symmetric sweeps only add a last half.
      if (direction == Direction::kSymmetric) Relax(stream, systems, colours_[0], omega, vectors);
      return;
    }
    const int64_t bytes = systems.count * stencil_.lattice.cells() * int64_t{sizeof(T)};
    if (vectors.from == nullptr) {
      stream.Zero(vectors.to, bytes);
    } else if (vectors.from != vectors.to) {
      stream.Copy(vectors.from, vectors.to, bytes);
    }
    const auto relax = [&](const Colour& colour) {
      Relax(stream, systems, colour, omega, vectors);
    };
    for (int64_t sweep = 0; sweep < count; ++sweep) {
      if (direction != Direction::kBackward) std::for_each(colours_.begin(), colours_.end(), relax);
      if (direction != Direction::kForward)
        std::for_each(colours_.rbegin(), colours_.rend(), relax);
    }
  }

 private:
  void Relax(Stream& stream, Systems systems, const Colour& colour, T omega,
             const Vectors& vectors) const {
    const auto count = [&](int axis, int64_t step) {
      return CeilDiv<int64_t>(colour.end[axis] - colour.begin[axis], step);
    };
    constexpr int kStep = RelaxColour<Stencil>::kStep;
    const Extent extent = {systems.count, count(0, kStep), count(1, kStep), count(kX, 2)};
    stream.Launch(RelaxColour<Stencil>{extent, systems, stencil_, colour, omega, b_scale_,
                                       vectors.b, vectors.to});
  }

  // Passes alternate between `to` and `spare`, so as to end in `to`.
  void SweepInPasses(Stream& stream, Systems systems, int first_parity, T omega, int64_t count,
                     const Vectors& vectors) const {
    int64_t passes = CeilDiv(count, sweeps_per_pass_);
    if (vectors.from == vectors.to) passes = RoundUp(passes, 2);
    BlockedSweeps<Stencil> pass = {systems, stencil_, 0,         first_parity,
                                   omega,   b_scale_, vectors.b, vectors.from};
    for (; passes > 0; --passes) {
      pass.sweeps = static_cast<int>(std::min<int64_t>(sweeps_per_pass_, count - (passes - 1)));
      pass.to = passes % 2 == 1 ? vectors.to : vectors.spare;
      stream.Launch(pass);
      pass.from = pass.to;
      count -= pass.sweeps;
    }
  }

  Stencil stencil_;
  T b_scale_;
  std::vector<Colour> colours_;
  int sweeps_per_pass_ = 0;
};

}  // namespace headrace::grid
