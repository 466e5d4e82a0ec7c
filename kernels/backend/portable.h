// Kernels that are written once and run on every back end.
//
// A portable kernel is a struct of arguments with the code for one cell. Each back end's
// `AddPortable` supplies the loops. There are two kinds:
//
//   struct Map {
//     Extent extent;
//     HR_PORTABLE void operator()(Cell cell) const;
//   };
//
//   struct Reduction {
//     using Total = Sums<2>;  // Or any struct whose zero is neutral for its operator+.
//     Extent extent;
//     HR_PORTABLE Total operator()(Cell cell) const;
//     HR_PORTABLE void Finish(int64_t system, Total total) const;
//   };
//
// Cells run in any order, and at once. A reduction adds up each system in an order that depends
// only on the back end and the system's own size, so neither a batch nor a rerun changes a bit.
// Either kind may add `HR_PORTABLE bool Skips(int64_t system) const`, to leave systems out; a
// launch must not change the answer, except in Finish.
//
// A GPU thread takes several cells in turn. A kernel with much to do for each may say
// `static constexpr bool kHeavy = true`, to get a thread for each.
#pragma once

#include <cstdint>

namespace headrace {

// `systems` boxes of cells. A plain vector has only `columns`.
struct Extent {
  int64_t systems = 1;
  int64_t planes = 1;
  int64_t rows = 1;
  int64_t columns = 1;

  HR_PORTABLE int64_t lines() const { return planes * rows; }
  HR_PORTABLE int64_t cells() const { return lines() * columns; }
};

struct Cell {
  int64_t system;
  int64_t z;
  int64_t y;
  int64_t x;
  int64_t index;  // Row-major, within the system.
  int64_t flat;   // Row-major, over all systems.
};

template <int N>
struct Sums {
  double value[N];

  HR_PORTABLE double operator[](int i) const { return value[i]; }

  HR_PORTABLE friend Sums operator+(Sums a, const Sums& b) {
    for (int i = 0; i < N; ++i) a.value[i] += b.value[i];
    return a;
  }
};

// The largest of values that are not negative.
template <int N>
struct Maxima {
  double value[N];

  HR_PORTABLE friend Maxima operator+(Maxima a, const Maxima& b) {
    for (int i = 0; i < N; ++i) a.value[i] = a.value[i] > b.value[i] ? a.value[i] : b.value[i];
    return a;
  }
};

template <typename Kernel>
concept Reduction = requires { typename Kernel::Total; };

template <typename Kernel>
concept Skipping = requires(const Kernel& kernel) { kernel.Skips(int64_t{}); };

template <typename Kernel>
HR_PORTABLE bool Skips(const Kernel& kernel, int64_t system) {
  if constexpr (Skipping<Kernel>) {
    return kernel.Skips(system);
  } else {
    return false;
  }
}

template <typename Kernel>
concept Heavy = Kernel::kHeavy;

// A family of portable kernels, or of families, for a back end to add in one line.
template <typename... Kernels>
struct KernelList {};

}  // namespace headrace
