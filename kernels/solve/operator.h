// The A of A x = b, as the solvers see it.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "kernels/backend/stream.h"
#include "kernels/solve/field.h"
#include "kernels/solve/iteration.h"
#include "kernels/solve/options.h"

namespace headrace {

// Where one item's systems come from and go to.
struct SystemSource {
  FieldView b;
  FieldView x0;
  int64_t x0_stride;      // 0 where all systems start alike.
  FieldView walls[3][2];  // By axis, then low and high.
  void* x;                // Null unless the item is being stored.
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

// Immutable once built, and shared between streams. Its functions enqueue work and do not wait.
// Vectors are in the operator's working order.
class Operator {
 public:
  virtual ~Operator() = default;

  // The device memory that it holds.
  virtual int64_t bytes() const = 0;

  // For each element of a working vector, its position in the caller's. Null if they agree.
  virtual const int32_t* order() const { return nullptr; }

  // How many stages of a sweep must each wait for the one before.
  virtual int64_t stages() const { return 1; }

  // What `asked` comes to, never kAuto; or why this operator cannot be solved that way.
  virtual absl::StatusOr<Method> ChooseMethod(Method asked) const = 0;

  // Why products, or sweeps, cannot be computed in `dtype`.
  virtual absl::Status CheckRange(DType /*dtype*/, bool /*sweeping*/) const {
    return absl::OkStatus();
  }

  // y = A x.
  virtual void Apply(Stream& stream, Systems systems, DType dtype, const void* x,
                     void* y) const = 0;

  // `count` Gauss-Seidel sweeps, at least one.
  virtual void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
                     const SweepVectors& vectors) const = 0;

  // Sets each state's b_norm and scaled_b_norm.
  virtual void MeasureRightSide(Stream& stream, Systems systems, const double* b) const = 0;

  // Passes `verdict` on b - A x, and writes that to `r` unless it is null.
  virtual void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x,
                             double* r, const Verdict& verdict) const = 0;

  // For a method that ChooseMethod gave. The operator must outlive the iteration.
  virtual absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method method, const Relaxation& relaxation,
      const Equations& equations) const = 0;

  // Whether kAuto has a slower and surer method for the systems on which its first choice fails.
  virtual bool has_fallback() const { return false; }

  // That method. `inputs` are as for a Builder. May wait for the stream.
  virtual absl::StatusOr<std::unique_ptr<Iteration>> NewFallback(
      Stream& /*stream*/, std::span<const Buffer> /*inputs*/,
      const Equations& /*equations*/) const {
    return absl::InternalError("the operator has no fallback");
  }

  // Whether some cells are no unknowns, and keep their x0.
  virtual bool holds_cells() const { return false; }

  // Moves the values of walls and held cells into `b`, and clears `b` and `x` in held cells.
  virtual void AddBoundaryTerms(Stream& /*stream*/, Systems /*systems*/, SystemSources /*sources*/,
                                DType /*dtype*/, void* /*b*/, void* /*x*/) const {}

  // Writes x0 to the held cells of the sources' outputs, which have `dtype`.
  virtual void RestoreHeldCells(Stream& /*stream*/, Systems /*systems*/, SystemSources /*sources*/,
                                DType /*dtype*/) const {}

  // Whether there are regions that nothing anchors.
  virtual bool singular() const { return false; }

  // Removes the mean of `v` over each of them, from finished systems too. If `counts`, sets each
  // state's null_norm to the norm of what went.
  virtual absl::Status RemoveNullSpace(Stream& /*stream*/, Systems /*systems*/, double* /*v*/,
                                       bool /*counts*/) const {
    return absl::OkStatus();
  }
};

// The values on a grid's walls, by axis, then low and high.
using WallValues = std::array<std::array<Field, 2>, 3>;

// What an operator is built for. A product and a fixed number of sweeps count as kGaussSeidel.
struct Use {
  Method method = Method::kGaussSeidel;
  Ordering ordering = Ordering::kMulticolor;
  bool products_only = false;
};

// Does the next slice of an operator's set-up, and returns null until the last. May wait for the
// stream, and finds what is wrong with the arrays' contents.
//
// `inputs` are those of an item that uses the operator. The result holds none of them, and no
// packed memory.
using Builder = absl::AnyInvocable<absl::StatusOr<std::shared_ptr<const Operator>>(
    Stream& stream, std::span<const Buffer> inputs)>;

// A checked description of an operator, which needs no device.
class OperatorPlan {
 public:
  // A stored operator keeps this many set-ups, for different uses.
  static constexpr int kVariants = 3;

  struct Summary {
    Shape shape;  // Of one vector.

    // Equal for operators that are known to be equal. Empty for one that has arrays.
    std::string key;

    double pass_work = 0;  // The memory traffic of one sweep over one system, in bytes.
    WallValues wall_values;
    std::array<bool, 3> has_walls = {};  // By axis.
  };

  struct Needs {
    int variant = 0;           // Uses with the same variant can share an Operator.
    int64_t setup_bytes = 0;   // The most that a Builder holds at once, its result included.
    int64_t pass_bytes = 0;    // What a product or a sweep takes for each system,
    int64_t system_bytes = 0;  // and what an Iteration and RemoveNullSpace take beside that.
    double passes = 1000;      // A guess at a solve's work, set-up included, in sweeps.
  };

  virtual ~OperatorPlan() = default;

  const Summary& summary() const { return summary_; }

  virtual absl::Status CheckOptions(const SolveOptions& options) const = 0;

  virtual Needs NeedsFor(const Use& use) const = 0;

  // The plan must outlive it.
  virtual Builder NewBuilder(const Use& use) const = 0;

 protected:
  explicit OperatorPlan(Summary summary) : summary_(std::move(summary)) {}

 private:
  Summary summary_;
};

}  // namespace headrace
