// The kernels that take the mean out of a vector, over a whole grid or region by region.
#pragma once

#include <cmath>

#include "kernels/solve/operator.h"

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

// A few cells of one region that lie side by side. The spans of a region follow one another.
struct Span {
  static constexpr int kMostCells = 32;

  int begin;
  int cells;
  int first;  // The region's spans, by their place in the table.
  int end;
  int region_cells;
};

// Each system has a sum for each span, and a region's total ends up in that of its first.
struct SpanSums {
  const Span* spans;
  int64_t count;
  double* sums;

  HR_PORTABLE double* Of(int64_t system) const { return sums + system * count; }
};

// One cell for each span, as in the next two kernels.
struct SumSpans {
  static constexpr bool kHeavy = true;

  Extent extent;
  SpanSums table;
  int64_t cells;
  const double* v;

  HR_PORTABLE void operator()(Cell cell) const {
    const Span span = table.spans[cell.x];
    double sum = 0;
    for (int i = 0; i < span.cells; ++i) sum += v[cell.system * cells + span.begin + i];
    table.Of(cell.system)[cell.x] = sum;
  }
};

// One tier of a tree within each region: adds up kFanIn sums that lie `stride` apart.
struct MergeSpanSums {
  static constexpr bool kHeavy = true;
  static constexpr int64_t kFanIn = 32;

  Extent extent;
  SpanSums table;
  int64_t stride;  // A power of two.

  HR_PORTABLE void operator()(Cell cell) const {
    const Span span = table.spans[cell.x];
    if (((cell.x - span.first) & (kFanIn * stride - 1)) != 0) return;
    double* const sums = table.Of(cell.system);
    double sum = 0;
    for (int64_t i = cell.x; i < span.end && i < cell.x + kFanIn * stride; i += stride) {
      sum += sums[i];
    }
    sums[cell.x] = sum;
  }
};

struct MeasureRegionMeans {
  using Total = Sums<1>;

  Extent extent;
  SpanSums table;
  SystemState* states;

  HR_PORTABLE Total operator()(Cell cell) const {
    const Span span = table.spans[cell.x];
    const double sum = cell.x == span.first ? table.Of(cell.system)[cell.x] : 0;
    return {{sum * sum / span.region_cells}};
  }
  HR_PORTABLE void Finish(int64_t system, Total squares) const {
    states[system].null_norm = sqrt(squares[0]);
  }
};

// A row of Span::kMostCells for each span.
struct SubtractRegionMeans {
  Extent extent;
  SpanSums table;
  int64_t cells;
  double* v;

  HR_PORTABLE void operator()(Cell cell) const {
    const Span span = table.spans[cell.y];
    if (cell.x >= span.cells) return;
    v[cell.system * cells + span.begin + cell.x] -=
        table.Of(cell.system)[span.first] / span.region_cells;
  }
};

using NullSpaceKernels = KernelList<MeasureWholeMean, SubtractWholeMean, SumSpans, MergeSpanSums,
                                    MeasureRegionMeans, SubtractRegionMeans>;

}  // namespace headrace::grid
