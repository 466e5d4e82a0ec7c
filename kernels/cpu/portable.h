// The CPU's loops around portable kernels.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "kernels/backend/portable.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/parallel.h"

namespace headrace::cpu {

// Cuts each system into pieces of a few thousand cells: whole lines, or parts of one long line.
class Pieces {
 public:
  static constexpr int64_t kCells = 8192;

  explicit Pieces(const Extent& extent)
      : extent_(extent),
        per_line_(CeilDiv(extent.columns, kCells)),
        lines_(std::max<int64_t>(kCells / extent.columns, 1)),
        per_system_(CeilDiv(extent.lines(), lines_) * per_line_) {}

  int64_t per_system() const { return per_system_; }
  int64_t count() const { return extent_.systems * per_system_; }
  int64_t grain() const { return kCells / std::min(extent_.cells(), kCells); }

  // Calls `visit(cell, count)` with the first cell of each run in the piece.
  template <typename Visit>
  void ForEachRun(int64_t piece, Visit visit) const {
    const int64_t system = piece / per_system_;
    const int64_t first = piece % per_system_ / per_line_ * lines_;
    const int64_t x = piece % per_line_ * kCells;
    for (int64_t line = first; line < std::min(first + lines_, extent_.lines()); ++line) {
      const int64_t index = line * extent_.columns + x;
      visit(Cell{system, line / extent_.rows, line % extent_.rows, x, index,
                 system * extent_.cells() + index},
            std::min(kCells, extent_.columns - x));
    }
  }

 private:
  const Extent extent_;
  const int64_t per_line_;
  const int64_t lines_;
  const int64_t per_system_;
};

inline Cell Along(const Cell& cell, int64_t step) {
  return {cell.system, cell.z, cell.y, cell.x + step, cell.index + step, cell.flat + step};
}

// Does `count` cells along a line, from `first` on. A kernel may overload these two.
template <typename Kernel>
void RunAlong(const Kernel& kernel, const Cell& first, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) kernel(Along(first, i));
}

template <Reduction Kernel>
void AddAlong(const Kernel& kernel, const Cell& first, int64_t count,
              typename Kernel::Total& total) {
  for (int64_t i = 0; i < count; ++i) total = total + kernel(Along(first, i));
}

template <typename Kernel>
void RunPortable(const Kernel& shared) {
  const Pieces pieces(shared.extent);
  ParallelFor(
      pieces.count(), pieces.grain(), [&](int64_t begin, int64_t end) __attribute__((flatten)) {
        const Kernel kernel = shared;  // A copy that no store can alias.
        for (int64_t piece = begin; piece < end; ++piece) {
          if (Skips(kernel, piece / pieces.per_system())) continue;
          pieces.ForEachRun(
              piece, [&](const Cell& first, int64_t count) { RunAlong(kernel, first, count); });
        }
      });
}

template <Reduction Kernel>
void RunPortable(const Kernel& shared) {
  using Total = typename Kernel::Total;
  const Pieces pieces(shared.extent);
  std::vector<Total> totals(pieces.count());
  ParallelFor(pieces.count(), pieces.grain(),
              [&](int64_t begin, int64_t end) __attribute__((flatten)) {
                const Kernel kernel = shared;
                for (int64_t piece = begin; piece < end; ++piece) {
                  if (Skips(kernel, piece / pieces.per_system())) continue;
                  Total total = {};
                  pieces.ForEachRun(piece, [&](const Cell& first, int64_t count) {
                    AddAlong(kernel, first, count, total);
                  });
                  totals[piece] = total;
                }
              });
  for (int64_t system = 0; system < shared.extent.systems; ++system) {
    if (Skips(shared, system)) continue;
    Total total = {};
    for (int64_t i = 0; i < pieces.per_system(); ++i) {
      total = total + totals[system * pieces.per_system() + i];
    }
    shared.Finish(system, total);
  }
}

// Each kernel runs as a `Wrapper` around it.
template <template <typename> class Wrapper = std::type_identity_t, typename... Kernels>
void AddPortable(Registry& registry, KernelList<Kernels...> /*list*/) {
  const auto add = [&]<typename Kernel>() {
    if constexpr (requires { &Kernel::extent; }) {
      registry.AddKernel<Kernel>([](Stream& stream, const Kernel& kernel) {
        if (kernel.extent.systems * kernel.extent.cells() == 0) return absl::OkStatus();
        return Run(stream, [kernel] { RunPortable(Wrapper<Kernel>{kernel}); });
      });
    } else {
      AddPortable<Wrapper>(registry, Kernel{});
    }
  };
  (add.template operator()<Kernels>(), ...);
}

}  // namespace headrace::cpu
