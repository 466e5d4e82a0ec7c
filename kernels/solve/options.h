// What a solve is asked, and what it answers. See solve.proto for the meanings.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace headrace {

// Numbered as on the wire.
enum class Method : uint8_t { kAuto = 1, kGaussSeidel, kCg, kBicgstab };
enum class Direction : uint8_t { kForward = 1, kBackward, kSymmetric };
enum class Ordering : uint8_t { kMulticolor = 1, kNatural };
enum class Outcome : uint8_t {  // Failures come last, and the worst is the last of them.
  kRunning = 0,
  kConverged,
  kSweeps,
  kMaxIterations,
  kStagnated,
  kDiverged,
};

// How one Gauss-Seidel sweep goes.
struct Relaxation {
  double omega = 1;
  Direction direction = Direction::kForward;
  Ordering ordering = Ordering::kMulticolor;
};

struct SolveOptions {
  Method method = Method::kAuto;
  std::optional<double> rtol;
  double atol = 0;
  std::optional<int64_t> max_iterations;
  std::optional<int64_t> sweeps;
  Relaxation relaxation;
  bool project = false;
  bool allow_unconverged = false;
};

// An Item's report, for the worst of its systems. Between slices the history is left out.
struct SolveReport {
  Outcome outcome = Outcome::kRunning;
  Method method = Method::kGaussSeidel;
  int64_t iterations = 0;
  double residual = 0;
  std::vector<double> history;
  int64_t history_stride = 1;
};

}  // namespace headrace
