#include "kernels/solve/sparse/matrix_operator.h"

#include "kernels/core/dispatch.h"
#include "kernels/solve/bicgstab.h"
#include "kernels/solve/gauss_seidel.h"
#include "kernels/solve/sparse/algebra.h"

namespace headrace {
namespace {

// What NormalCgSteps needs.
struct WithTranspose : MatrixAlgebra {
  SplitMatrix transpose;
  std::shared_ptr<const Split> owner;

  void ApplyTranspose(Stream& stream, Systems systems, const double* x, double* y) const {
    MatrixAlgebra{transpose}.Apply(stream, systems, x, y);
  }
};

class MatrixOperator : public Operator {
 public:
  MatrixOperator(MatrixOptions options, const MatrixTraits& traits, Split split)
      : options_(std::move(options)),
        traits_(traits),
        split_(std::move(split)),
        algebra_{split_.matrix, traits.typical_diagonal} {}

  int64_t bytes() const override { return split_.memory.bytes() + split_.layout.bytes; }
  const int32_t* order() const override { return split_.matrix.serial() ? nullptr : split_.order; }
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

  absl::Status CheckRange(DType dtype, bool sweeping) const override {
    if (dtype != DType::kFloat32) return absl::OkStatus();
    const auto refuse = [&](absl::string_view what, double magnitude) {
      return Invalid("the matrix's ", what, " has magnitude ", magnitude, "; expected ", FLT_MIN,
                     " to ", FLT_MAX, " to compute in float32, so scale the matrix or make ",
                     sweeping ? "b" : "x", " float64");
    };
    const double largest = traits_.largest_entry;
    if (largest > FLT_MAX || (largest > 0 && largest < FLT_MIN)) {
      return refuse("largest entry", largest);
    }
    if (!sweeping || traits_.least_diagonal >= FLT_MIN) return absl::OkStatus();
    return refuse("least diagonal entry", traits_.least_diagonal);
  }

  void Apply(Stream& stream, Systems systems, DType dtype, const void* x, void* y) const override {
    WithRealType(dtype, [&]<typename T>(T) {
      algebra_.Apply(stream, systems, static_cast<const T*>(x), static_cast<T*>(y));
    });
  }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const SweepVectors& vectors) const override {
    if (vectors.from != vectors.to) {
      stream.Copy(vectors.from, vectors.to,
                  systems.count * algebra_.matrix.size * SizeOf(vectors.dtype));
    }
    WithRealType(vectors.dtype, [&]<typename T>(T) {
      algebra_.Sweep(stream, systems, relaxation, count, static_cast<const T*>(vectors.b),
                     static_cast<T*>(vectors.to), static_cast<T*>(vectors.spare));
    });
  }

  void MeasureRightSide(Stream& stream, Systems systems, const double* b) const override {
    const Extent extent = {.systems = systems.count, .columns = algebra_.matrix.size};
    stream.Launch(MeasureMatrixRightSide{{extent, systems}, algebra_.weights(), b});
  }

  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x, double* r,
                     const Verdict& verdict) const override {
    algebra_.JudgeResidual(stream, systems, b, x, r, verdict);
  }

  absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method method, const Relaxation& relaxation,
      const Equations& equations) const override {
    // Beyond this, no scaling of b keeps the squares of both residuals within float64.
    if (traits_.largest_diagonal / DBL_MAX > traits_.least_diagonal) {
      return Invalid("the matrix's diagonal runs from ", traits_.least_diagonal, " to ",
                     traits_.largest_diagonal, " in magnitude; expected entries at most ", DBL_MAX,
                     " times apart, so scale the rows");
    }
    if (method == Method::kCg) {
      return Start(stream, CgSteps{equations, algebra_.weights()}, CgSteps::Pace());
    }
    if (method == Method::kBicgstab) {
      return Start(stream, BicgstabSteps{equations, algebra_.weights()}, BicgstabSteps::Pace(1));
    }
    const GaussSeidelSteps steps = {equations, relaxation};
    return Start(stream, steps, steps.Pace());
  }

  bool has_fallback() const override { return true; }

  absl::StatusOr<std::unique_ptr<Iteration>> NewFallback(
      Stream& stream, std::span<const Buffer> inputs, const Equations& equations) const override {
    WithTranspose a = {algebra_, algebra_.matrix};
    if (traits_.asymmetry.has_value()) {
      ASSIGN_OR_RETURN(Split transpose, Transpose(stream, inputs));
      if (split_.matrix.layout != nullptr) RETURN_IF_ERROR(transpose.LayOut(stream));
      a.transpose = transpose.matrix;
      a.owner = std::make_shared<Split>(std::move(transpose));
    }
    return NewSteppedIteration(stream, NormalCgSteps{equations, algebra_.weights()}, std::move(a),
                               NormalCgSteps::Pace());
  }

 private:
  absl::StatusOr<Split> Transpose(Stream& stream, std::span<const Buffer> inputs) const {
    ASSIGN_OR_RETURN(const CanonicalMatrix transposed, MakeTransposed(stream, options_, inputs));
    return SplitLike(stream, transposed, split_);
  }

  template <typename Steps>
  absl::StatusOr<std::unique_ptr<Iteration>> Start(Stream& stream, const Steps& steps,
                                                   Iteration::Pace pace) const {
    using OneLaunch = Launcher<SliceInOneLaunch<Steps, MatrixAlgebra>>;
    pace.stops_itself =
        split_.matrix.layout == nullptr && stream.device().registry().Find<OneLaunch>() != nullptr;
    return NewSteppedIteration(stream, steps, algebra_, pace);
  }

  const MatrixOptions options_;
  const MatrixTraits traits_;
  const Split split_;
  const MatrixAlgebra algebra_;
};

}  // namespace

std::shared_ptr<const Operator> NewMatrixOperator(MatrixOptions options, const MatrixTraits& traits,
                                                  Split split) {
  return std::make_shared<MatrixOperator>(std::move(options), traits, std::move(split));
}

}  // namespace headrace
