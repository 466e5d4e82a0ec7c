// The residuals of a solve, in bounded memory.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/solve/options.h"

namespace headrace {

// Keeps every residual of a short solve, and ever fewer of a long one, evenly spaced.
class History {
 public:
  // Residuals arrive in order, `stride` iterations apart.
  explicit History(int64_t stride) : stride_(stride) {}

  void Add(int64_t iterations, double residual) {
    if (iterations != std::ssize(residuals_) * stride_) return;
    residuals_.push_back(residual);
    if (residuals_.size() < kMostResiduals) return;
    for (size_t i = 0; i < kMostResiduals / 2; ++i) residuals_[i] = residuals_[2 * i];
    residuals_.resize(kMostResiduals / 2);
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
  static constexpr size_t kMostResiduals = 1 << 15;

  std::vector<double> residuals_;
  int64_t stride_;
};

}  // namespace headrace
