// The A of A x = b, as the solvers see it.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "kernels/backend/stream.h"
#include "kernels/solve/field.h"
#include "kernels/solve/options.h"
#include "kernels/solve/stopping_rule.h"

namespace headrace {

// The systems that share a launch. Their vectors lie one after another, and kernels leave alone
// those that have finished.
struct Systems {
  int64_t count;
  SystemState* states;

  HR_PORTABLE bool Skips(int64_t system) const { return states[system].finished(); }
};

// Where one item's systems come from and go to.
struct SystemSource {
  FieldView b;
  FieldView x0;
  int64_t x0_stride;      // 0 where all systems start alike.
  FieldView walls[3][2];  // By axis, then low and high.
  void* x;
};

// The sources of a batch, whose items have equally many systems.
struct SystemSources {
  const SystemSource* items;
  int64_t systems_per_item;

  HR_PORTABLE const SystemSource& Of(int64_t system) const {
    return items[system / systems_per_item];
  }
  HR_PORTABLE int64_t WithinItem(int64_t system) const { return system % systems_per_item; }
};

struct SweepVectors {
  DType dtype;
  const void* b;
  const void* from;  // The iterate; only read, unless it is `to`.
  void* to;
  void* spare;  // Scratch of the same size.
};

// Immutable once built. Its functions enqueue work and do not wait.
class Operator {
 public:
  virtual ~Operator() = default;

  // Moves the walls' values into `b`.
  virtual void AddBoundaryTerms(Stream& stream, Systems systems, SystemSources sources, DType dtype,
                                void* b) const = 0;

  // `count` Gauss-Seidel sweeps, at least one.
  virtual void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
                     const SweepVectors& vectors) const = 0;

  // Sets each state's b_norm and scaled_b_norm.
  virtual void MeasureRightSide(Stream& stream, Systems systems, const double* b) const = 0;

  // Passes `verdict` on b - A x.
  virtual void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x,
                             const Verdict& verdict) const = 0;

  // Whether constants solve A x = 0.
  virtual bool singular() const = 0;
};

// The values on a grid's walls, by axis, then low and high.
using WallValues = std::array<std::array<Field, 2>, 3>;

// A checked description of an operator, which needs no device.
class OperatorPlan {
 public:
  struct Summary {
    Shape shape;  // Of one vector.
    std::string key;
    double pass_work = 0;  // The memory traffic of one sweep over one system, in bytes.
    WallValues wall_values;
  };

  virtual ~OperatorPlan() = default;

  const Summary& summary() const { return summary_; }

  virtual absl::Status CheckOptions(const SolveOptions& options) const = 0;

  // `inputs` are those of an item whose plan holds this one.
  virtual absl::StatusOr<std::shared_ptr<const Operator>> Build(
      Stream& stream, std::span<const Buffer> inputs) const = 0;

 protected:
  explicit OperatorPlan(Summary summary) : summary_(std::move(summary)) {}

 private:
  Summary summary_;
};

}  // namespace headrace
