// Red-black relaxation of the five-point Laplacian, one cell at a time, in float64.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace headrace::reference {

struct PlainWall {
  bool neumann = false;
  double value = 0;
};

struct PlainGrid {
  std::array<int64_t, 2> shape;
  std::array<double, 2> spacing = {1, 1};
  std::array<std::array<PlainWall, 2>, 2> walls = {};
};

// Relaxes the cells whose index sum has the parity `colour`.
inline void RelaxColour(const PlainGrid& grid, const std::vector<double>& b, double omega,
                        int colour, std::vector<double>& u) {
  for (int64_t i = 0; i < std::ssize(u); ++i) {
    const std::array<int64_t, 2> at = {i / grid.shape[1], i % grid.shape[1]};
    if ((at[0] + at[1]) % 2 != colour) continue;
    double diagonal = 0;
    double sum = b[i];
    for (int axis = 0; axis < 2; ++axis) {
      const double h = grid.spacing[axis];
      for (const int step : {-1, 1}) {
        const PlainWall& wall = grid.walls[axis][step < 0 ? 0 : 1];
        const bool inside = at[axis] + step >= 0 && at[axis] + step < grid.shape[axis];
        if (!inside && wall.neumann) {
          sum += wall.value / h;
        } else {
          diagonal += 1 / (h * h);
          sum += (inside ? u[i + step * (axis == 0 ? grid.shape[1] : 1)] : wall.value) / (h * h);
        }
      }
    }
    u[i] += omega * (sum / diagonal - u[i]);
  }
}

}  // namespace headrace::reference
