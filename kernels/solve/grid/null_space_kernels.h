// The kernels that take the mean out of a vector, over a whole grid or region by region.
#pragma once

#include <cmath>

#include "kernels/solve/grid/region_kernels.h"

namespace headrace::grid {

// Sets each system's mean, and if `states` is not null, the null_norm that it amounts to.
struct MeasureWholeMean {
  using Total = Sums<1>;

  Extent extent;
  SystemState* states;
  const double* v;
  double* means;

  HR_PORTABLE Total operator()(Cell cell) const { return {{v[cell.flat]}}; }
  HR_PORTABLE void Finish(int64_t system, Total sum) const {
    const auto size = static_cast<double>(extent.columns);
    means[system] = sum[0] / size;
    if (states != nullptr) states[system].null_norm = fabs(sum[0]) / sqrt(size);
  }
};

struct SubtractWholeMean {
  Extent extent;
  const double* means;
  double* v;

  HR_PORTABLE void operator()(Cell cell) const { v[cell.flat] -= means[cell.system]; }
};

// Sets the null_norm that the regions' means amount to.
struct MeasureRegionMeans : RegionSums<double> {
  using Total = Sums<1>;

  SystemState* states;

  HR_PORTABLE Total operator()(Cell place) const { return {{Quotient(place) * Quotient(place)}}; }
  HR_PORTABLE void Finish(int64_t system, Total squares) const {
    states[system].null_norm = sqrt(squares[0]);
  }
};

using NullSpaceKernels = KernelList<MeasureWholeMean, SubtractWholeMean, MeasureRegionMeans>;

}  // namespace headrace::grid
