// Multicolour Gauss-Seidel on any stencil.
#pragma once

#include <algorithm>

#include "kernels/core/tensor_type.h"
#include "kernels/solve/grid/sweep_kernels.h"

namespace headrace::grid {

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
      : stencil_(stencil), b_scale_(b_scale), colours_(Colours<Stencil>(stencil.lattice).count()) {
    const auto* limit = device.registry().Find<BlockedSweepLimit<Stencil>>();
    if (limit != nullptr && colours_ == 2) sweeps_per_pass_ = limit->most_sweeps(stencil.lattice);
  }

  // Blocked sweeps are quickest from one vector to another, and the others in place.
  bool blocked() const { return sweeps_per_pass_ > 0; }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const Vectors& vectors) const {
    const bool symmetric = relaxation.direction == Direction::kSymmetric;
    RelaxColour<Stencil> relax = {{{{}, systems}, stencil_},
                                  static_cast<T>(relaxation.omega),
                                  b_scale_,
                                  vectors.b,
                                  vectors.to};
    if (blocked() && (count > 1 || vectors.from != vectors.to)) {
      SweepInPasses(stream, systems, relaxation, count, vectors);
      if (symmetric) relax.Launch(stream, 0);
      return;
    }
    const int64_t bytes = systems.count * stencil_.lattice.cells() * int64_t{sizeof(T)};
    if (vectors.from == nullptr) {
      stream.Zero(vectors.to, bytes);
    } else if (vectors.from != vectors.to) {
      stream.Copy(vectors.from, vectors.to, bytes);
    }
    if (!symmetric) return relax.Sweep(stream, relaxation.direction, count);

    const int last = colours_ - 1;
    relax.Launch(stream, 0);
    for (int64_t left = count; left > 0; --left) {
      for (int i = 1; i <= last; ++i) relax.Launch(stream, i, /*relaxes_twice=*/i == last);
      for (int i = last - 1; i >= 0; --i) relax.Launch(stream, i, i == 0 && left > 1);
    }
  }

 private:
  // Passes alternate between `to` and `spare`, so as to end in `to`. Symmetric sweeps are forward
  // ones in which all halves but the first relax twice, and lack their last red half.
  void SweepInPasses(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
                     const Vectors& vectors) const {
    int64_t passes = CeilDiv(count, sweeps_per_pass_);
    if (vectors.from == vectors.to) passes = RoundUp(passes, 2);
    BlockedSweeps<Stencil> pass = {.systems = systems,
                                   .stencil = stencil_,
                                   .first_parity = relaxation.direction == Direction::kBackward,
                                   .omega = static_cast<T>(relaxation.omega),
                                   .b_scale = b_scale_,
                                   .b = vectors.b,
                                   .from = vectors.from};
    const bool twice = relaxation.direction == Direction::kSymmetric && pass.omega != 1;
    if (twice) pass.first_twice = 1;
    for (; passes > 0; --passes) {
      pass.sweeps = static_cast<int>(std::min<int64_t>(sweeps_per_pass_, count - (passes - 1)));
      pass.to = passes % 2 == 1 ? vectors.to : vectors.spare;
      stream.Launch(pass);
      pass.from = pass.to;
      if (twice) pass.first_twice = 0;
      count -= pass.sweeps;
    }
  }

  Stencil stencil_;
  T b_scale_;
  int colours_;
  int sweeps_per_pass_ = 0;
};

}  // namespace headrace::grid
