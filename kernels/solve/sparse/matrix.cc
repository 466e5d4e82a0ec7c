#include "kernels/solve/sparse/matrix.h"

#include "kernels/core/dispatch.h"
#include "kernels/solve/gauss_seidel.h"
#include "kernels/solve/sparse/algebra.h"
#include "kernels/solve/sparse/split.h"
#include "kernels/solve/sparse/traits.h"

namespace headrace {
namespace {

// Indices are 32 bits wide, with room for a kernel to step past the end.
constexpr int64_t kMostRows = 1'000'000'000;
constexpr int64_t kMostEntries = 2'000'000'000;

// Whether one block of threads, a thread to a row, gets through a pass sooner than launches would.
bool IsSmall(const Csr& csr, const MatrixTraits& traits) {
  return csr.size <= 8192 && csr.entries <= 40'000 && traits.longest_row <= 64;
}

class MatrixOperator : public Operator {
 public:
  MatrixOperator(Split split, MatrixLayout layout, const MatrixTraits& traits)
      : split_(std::move(split)),
        layout_(std::move(layout)),
        traits_(traits),
        algebra_{split_.matrix, traits.typical_diagonal} {
    algebra_.matrix.layout = layout_.tables.get();
  }

  int64_t bytes() const override { return split_.memory.bytes() + layout_.bytes; }
  const int32_t* order() const override { return split_.order; }
  int64_t stages() const override { return algebra_.matrix.groups; }

  absl::StatusOr<Method> ChooseMethod(Method asked) const override {
    if (traits_.zero_diagonal.has_value()) {
      return Invalid("the matrix has a zero diagonal in row ", *traits_.zero_diagonal,
                     "; Gauss-Seidel divides by the diagonal, so reorder the rows to fill it");
    }
    if (asked == Method::kCg && traits_.asymmetry.has_value()) {
      const auto [row, column] = *traits_.asymmetry;
      return Invalid("method cg needs a symmetric matrix, but A[", row, ", ", column,
                     "] differs from A[", column, ", ", row, "]; use bicgstab or auto");
    }
    if (asked != Method::kAuto) return asked;
    const bool may_be_definite = !traits_.asymmetry.has_value() && traits_.one_signed_diagonal;
    return may_be_definite ? Method::kCg : Method::kBicgstab;
  }

  void Apply(Stream& stream, Systems systems, DType dtype, const void* x, void* y) const override {
    WithRealType(dtype, [&]<typename T>(T) {
      algebra_.Apply(stream, systems, static_cast<const T*>(x), static_cast<T*>(y));
    });
  }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const SweepVectors& vectors) const override {
    // With an order of its own, a matrix always gets a copy of the iterate: `from` is `to`.
    WithRealType(vectors.dtype, [&]<typename T>(T) {
      algebra_.Sweep(stream, systems, relaxation, count, static_cast<const T*>(vectors.b),
                     static_cast<T*>(vectors.to), static_cast<T*>(vectors.spare));
    });
  }

  void MeasureRightSide(Stream& stream, Systems systems, const double* b) const override {
    const Extent extent = {.systems = systems.count, .columns = algebra_.matrix.size};
    stream.Launch(MeasureMatrixRightSide{extent, systems, algebra_.weights(), b});
  }

  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x, double* r,
                     const Verdict& verdict) const override {
    algebra_.JudgeResidual(stream, systems, b, x, r, verdict);
  }

  absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method method, const Relaxation& relaxation,
      const Equations& equations) const override {
    if (method == Method::kCg) {
      return Start(stream, CgSteps{equations, algebra_.weights()}, CgSteps::Pace());
    }
    if (method == Method::kBicgstab) {
      return Start(stream, BicgstabSteps{equations, algebra_.weights()}, BicgstabSteps::Pace(1));
    }
    const GaussSeidelSteps steps = {equations, relaxation};
    return Start(stream, steps, steps.Pace());
  }

 private:
  template <typename Steps>
  absl::StatusOr<std::unique_ptr<Iteration>> Start(Stream& stream, const Steps& steps,
                                                   Iteration::Pace pace) const {
    using OneLaunch = Launcher<SliceInOneLaunch<Steps, MatrixAlgebra>>;
    pace.stops_itself =
        layout_.tables == nullptr && stream.device().registry().Find<OneLaunch>() != nullptr;
    return NewSteppedIteration(stream, steps, algebra_, pace);
  }

  const Split split_;
  const MatrixLayout layout_;
  const MatrixTraits traits_;
  MatrixAlgebra algebra_;
};

class MatrixPlan : public OperatorPlan {
 public:
  MatrixPlan(Summary summary, MatrixOptions options)
      : OperatorPlan(std::move(summary)), options_(std::move(options)) {}

  absl::Status CheckOptions(const SolveOptions& options) const override {
    if (options.project) return Invalid("project is for grids; remove b's mean before the call");
    return absl::OkStatus();
  }

  Needs NeedsFor(const Use& use) const override {
    // For an entry: the tidy copy, its row, its rank in L and the result. For a row: the same, and
    // a back end's tables where each row is a group.
    constexpr int64_t kSetupBytesPerEntry = 32;
    constexpr int64_t kSetupBytesPerRow = 96;
    constexpr int64_t kSetupBytes = 4 << 20;
    const int64_t entries = options_.values.array->elements();
    const bool sweeping = use.method == Method::kGaussSeidel;
    const int64_t vectors = sweeping ? 1 : 6;
    // The GPU's scratch for a pass, where each row and every 256 entries make a bundle.
    const int64_t pass_bytes = 56 * (options_.rows + entries / 256);
    return {.variant = use.ordering == Ordering::kNatural ? 1 : 0,
            .setup_bytes =
                kSetupBytes + kSetupBytesPerEntry * entries + kSetupBytesPerRow * options_.rows,
            .system_bytes = vectors * options_.rows * int64_t{sizeof(double)} + pass_bytes,
            .passes = sweeping ? 1000.0 : 300.0};
  }

  absl::StatusOr<std::shared_ptr<const Operator>> Build(Stream& stream,
                                                        std::span<const Buffer> inputs,
                                                        const Use& use) const override {
    ASSIGN_OR_RETURN(const CanonicalMatrix canonical, MakeCanonical(stream, options_, inputs));
    ASSIGN_OR_RETURN(const MatrixTraits traits,
                     FindTraits(stream, canonical.csr, options_.values.array->dtype()));
    ASSIGN_OR_RETURN(Split split,
                     SplitByGroups(stream, canonical, traits.symmetric_pattern, use.ordering));
    MatrixLayout layout;
    const auto* lay_out = stream.device().registry().Find<LayOutMatrix>();
    if (lay_out != nullptr && !IsSmall(canonical.csr, traits)) {
      ASSIGN_OR_RETURN(layout, (*lay_out)(stream, split.matrix));
    }
    return std::make_shared<MatrixOperator>(std::move(split), std::move(layout), traits);
  }

 private:
  const MatrixOptions options_;
};

absl::Status CheckIndices(absl::string_view name, const TensorType& type, int64_t count,
                          absl::string_view why) {
  if (type.dtype() != DType::kInt32 && type.dtype() != DType::kInt64) {
    return Invalid(name, " is ", Name(type.dtype()), "; expected int32 or int64");
  }
  if (type.shape() == Shape{count}) return absl::OkStatus();
  return Invalid(name, " has shape ", ToString(type.shape()), "; expected ", ToString({count}),
                 ", ", why);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanMatrix(const MatrixOptions& options) {
  const int64_t rows = options.rows;
  const TensorType& values = *options.values.array;
  const int64_t entries = values.elements();
  if (rows != options.columns) {
    return Invalid("the matrix is ", rows, " x ", options.columns, "; expected a square one");
  }
  if (rows < 0 || rows > kMostRows || entries > kMostEntries) {
    return Invalid("the matrix has ", rows, " rows and ", entries, " entries; expected 0 to ",
                   kMostRows, " rows and at most ", kMostEntries, " entries");
  }
  if (values.rank() != 1) {
    return Invalid("values has shape ", ToString(values.shape()), "; expected one axis");
  }
  RETURN_IF_ERROR(CheckIndices("row_offsets", *options.row_offsets.array, rows + 1,
                               "one more than there are rows"));
  RETURN_IF_ERROR(
      CheckIndices("column_indices", *options.column_indices.array, entries, "as values has"));
  OperatorPlan::Summary summary = {.shape = {rows},
                                   .pass_work = static_cast<double>(12 * entries + 32 * rows)};
  return std::make_shared<MatrixPlan>(std::move(summary), options);
}

}  // namespace headrace
