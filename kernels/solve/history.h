// The residuals of a solve, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/solve/options.h"

namespace headrace {

// Keeps the worst residual at every step of a short solve, and at ever fewer of a long one, evenly
// spaced.
class History {
 public:
  // Steps are `stride` iterations apart.
  explicit History(int64_t stride) : stride_(stride) {}

  // Each system's residuals arrive in order.
  void Add(int64_t iterations, double residual) {
    if (iterations % stride_ != 0) return;
    const auto step = static_cast<size_t>(iterations / stride_);
    if (step >= residuals_.size()) residuals_.resize(step + 1);
    if (!(residual <= residuals_[step])) residuals_[step] = residual;
    if (residuals_.size() <= kMostSteps) return;
    for (size_t i = 0; i <= kMostSteps / 2; ++i) residuals_[i] = residuals_[2 * i];
    residuals_.resize(kMostSteps / 2 + 1);
    stride_ *= 2;
  }

  // Ends with the report's own residual.
  void MoveInto(SolveReport& report) && {
    residuals_.resize((report.iterations + stride_ - 1) / stride_);
    residuals_.push_back(report.residual);
    report.history = std::move(residuals_);
    report.history_stride = stride_;
  }

 private:
  static constexpr size_t kMostSteps = 1 << 15;

  std::vector<double> residuals_;
  int64_t stride_;
};

}  // namespace headrace
