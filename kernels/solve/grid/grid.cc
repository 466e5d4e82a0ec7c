#include "kernels/solve/grid/grid.h"

#include "kernels/backend/plan.h"
#include "kernels/core/dispatch.h"
#include "kernels/solve/grid/constant_stencil.h"
#include "kernels/solve/methods.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace {
namespace {

// A grid's numbers, with each wall as ghost = alpha * edge + beta * value.
struct Coefficients {
  struct Axis {
    int64_t size;
    double weight;  // conductivity / spacing^2
    double alpha[2];
    double beta[2];
  };

  Axis axes[2];
  double shift;

  template <typename T>
  ConstantStencil<T> Stencil() const {
    ConstantStencil<T> stencil = {axes[0].size, axes[1].size, static_cast<T>(axes[0].weight),
                                  static_cast<T>(axes[1].weight)};
    const auto share = [](const Axis& axis, int edge) {
      return axis.weight * (2 - (edge & 1) * axis.alpha[0] - (edge >> 1) * axis.alpha[1]);
    };
    for (int y = 0; y < 4; ++y) {
      for (int x = 0; x < 4; ++x) {
        const auto diagonal = static_cast<T>(share(axes[0], y) + share(axes[1], x) + shift);
        stencil.diagonal[y][x] = diagonal;
        stencil.inverse_diagonal[y][x] = diagonal == 0 ? 0 : 1 / diagonal;
      }
    }
    return stencil;
  }
};

class GridOperator : public Operator {
 public:
  explicit GridOperator(const Coefficients& coefficients) : grid_(coefficients) {}

  int64_t bytes() const override { return 0; }

  absl::StatusOr<Method> ChooseMethod(Method /*asked*/) const override {
    return Method::kGaussSeidel;
  }

  void Apply(Stream& stream, Systems systems, DType dtype, const void* x, void* y) const override {
    WithRealType(dtype, [&]<typename T>(T) {
      stream.Launch(ApplyStencil<T>{Cells(systems), grid_.Stencil<T>(), static_cast<const T*>(x),
                                    static_cast<T*>(y)});
    });
  }

  absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method /*method*/, const Relaxation& relaxation,
      const Equations& equations) const override {
    return NewGaussSeidel(stream, *this, relaxation, equations);
  }

  absl::Status RemoveNullSpace(Stream& stream, Systems systems, double* v,
                               bool counts) const override {
    const Extent extent = {.systems = systems.count, .columns = Cells(systems).cells()};
    stream.Launch(MeasureMean{extent, systems.states, v, counts});
    stream.Launch(SubtractMean{extent, systems.states, v});
    return absl::OkStatus();
  }

  void AddBoundaryTerms(Stream& stream, Systems systems, SystemSources sources, DType dtype,
                        void* b, void* /*x*/) const override {
    const int64_t strides[2] = {grid_.axes[1].size, 1};
    for (int axis = 0; axis < 2; ++axis) {
      const Coefficients::Axis& own = grid_.axes[axis];
      WithRealType(dtype, [&]<typename T>(T) {
        stream.Launch(AddWallTerms<T>{
            .extent = {.systems = systems.count, .columns = grid_.axes[1 - axis].size},
            .sources = sources,
            .axis = axis,
            .factor = {own.weight * own.beta[0], own.weight * own.beta[1]},
            .cells = Cells(systems).cells(),
            .along = strides[1 - axis],
            .across = (own.size - 1) * strides[axis],
            .b = static_cast<T*>(b)});
      });
    }
  }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const SweepVectors& vectors) const override {
    WithRealType(vectors.dtype, [&]<typename T>(T) {
      const auto* limits = stream.device().registry().Find<BlockedSweepLimits<T>>();
      if (limits != nullptr && count > 1 && relaxation.direction != Direction::kSymmetric) {
        SweepInPasses<T>(stream, systems, relaxation, count, vectors, limits->most_sweeps);
      } else {
        SweepByColours<T>(stream, systems, relaxation, count, vectors);
      }
    });
  }

  void MeasureRightSide(Stream& stream, Systems systems, const double* b) const override {
    stream.Launch(MeasureStencilRightSide{Cells(systems), systems, grid_.Stencil<double>(), b});
  }

  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x,
                     double* /*r*/, const Verdict& verdict) const override {
    stream.Launch(
        JudgeStencilResidual{Cells(systems), systems, grid_.Stencil<double>(), b, x, verdict});
  }

  bool singular() const override {
    return grid_.shift == 0 && std::ranges::all_of(grid_.axes, [](const Coefficients::Axis& axis) {
             return axis.alpha[0] == 1 && axis.alpha[1] == 1;
           });
  }

 private:
  Extent Cells(Systems systems) const {
    return {.systems = systems.count, .rows = grid_.axes[0].size, .columns = grid_.axes[1].size};
  }

  template <typename T>
  void SweepByColours(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
                      const SweepVectors& vectors) const {
    Extent half = Cells(systems);
    if (vectors.from != vectors.to) {
      stream.Copy(vectors.from, vectors.to, systems.count * half.cells() * sizeof(T));
    }
    half.columns = CeilDiv(half.columns, 2);
    RelaxColour<T> kernel = {half,
                             systems,
                             grid_.Stencil<T>(),
                             0,
                             static_cast<T>(relaxation.omega),
                             static_cast<const T*>(vectors.b),
                             static_cast<T*>(vectors.to)};
    const auto relax = [&](std::initializer_list<int> colours) {
      for (const int colour : colours) {
        kernel.colour = colour;
        stream.Launch(kernel);
      }
    };
    for (int64_t sweep = 0; sweep < count; ++sweep) {
      if (relaxation.direction != Direction::kBackward) relax({0, 1});
      if (relaxation.direction != Direction::kForward) relax({1, 0});
    }
  }

  // Passes alternate between `to` and `spare`, so as to end in `to`.
  template <typename T>
  void SweepInPasses(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
                     const SweepVectors& vectors, int most_sweeps) const {
    int64_t passes = CeilDiv(count, most_sweeps);
    if (vectors.from == vectors.to) passes = RoundUp(passes, 2);
    BlockedSweeps<T> kernel = {.systems = systems,
                               .stencil = grid_.Stencil<T>(),
                               .first_colour = relaxation.direction == Direction::kForward ? 0 : 1,
                               .omega = static_cast<T>(relaxation.omega),
                               .b = static_cast<const T*>(vectors.b),
                               .from = static_cast<const T*>(vectors.from)};
    for (; passes > 0; --passes) {
      kernel.sweeps = static_cast<int>(CeilDiv(count, passes));
      kernel.to = static_cast<T*>(passes % 2 == 1 ? vectors.to : vectors.spare);
      stream.Launch(kernel);
      kernel.from = kernel.to;
      count -= kernel.sweeps;
    }
  }

  const Coefficients grid_;
};

class GridPlan : public OperatorPlan {
 public:
  GridPlan(Summary summary, const Coefficients& coefficients)
      : OperatorPlan(std::move(summary)), coefficients_(coefficients) {}

  absl::Status CheckOptions(const SolveOptions& options) const override {
    if (options.relaxation.ordering == Ordering::kNatural) {
      return Invalid("ordering natural is for matrices; a grid takes multicolor");
    }
    if (options.method == Method::kCg || options.method == Method::kBicgstab) {
      return absl::UnimplementedError("method must be gauss_seidel or auto");
    }
    return absl::OkStatus();
  }

  Needs NeedsFor(const Use& /*use*/) const override {
    return {.system_bytes = 8 * *CountElements(summary().shape)};
  }

  absl::StatusOr<std::shared_ptr<const Operator>> Build(Stream& /*stream*/,
                                                        std::span<const Buffer> /*inputs*/,
                                                        const Use& /*use*/) const override {
    return std::make_shared<GridOperator>(coefficients_);
  }

 private:
  const Coefficients coefficients_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanGrid(const GridOptions& options) {
  const Shape& shape = options.shape;
  if (shape.size() != 2) return Invalid("grid shape is ", ToString(shape), "; expected two axes");
  ASSIGN_OR_RETURN(const int64_t cells, CountElements(shape));
  if (cells == 0)
    return Invalid("grid shape is ", ToString(shape), "; expected sizes of 1 or more");
  if (options.conductivity.array || options.shift.array || options.fixed) {
    return absl::UnimplementedError("a grid takes no conductivity, shift or fixed array");
  }
  const double conductivity = options.conductivity.constant;
  const double shift = options.shift.constant;
  if (!(shift >= 0 && std::isfinite(shift))) {
    return Invalid("shift is ", shift, "; expected a finite number, 0 or more");
  }
  ASSIGN_OR_RETURN(const auto spacing, ForEachAxis("spacing", options.spacing, 2, 1));
  ASSIGN_OR_RETURN(const auto boundary, ForEachAxis("boundary", options.boundary, 2, {}));

  OperatorPlan::Summary summary = {.shape = shape, .pass_work = 24 * static_cast<double>(cells)};
  Coefficients coefficients = {.shift = shift};
  for (int i = 0; i < 2; ++i) {
    const double h = spacing[i];
    Coefficients::Axis& axis = coefficients.axes[i];
    axis = {.size = shape[i], .weight = conductivity / (h * h)};
    if (!(h > 0 && axis.weight > 0 && std::isfinite(axis.weight))) {
      return Invalid("spacing is ", h, " and conductivity ", conductivity,
                     "; expected finite numbers above 0");
    }
    for (int side = 0; side < 2; ++side) {
      const Wall& wall = boundary[i][side];
      if (wall.kind != WallKind::kDirichlet && wall.kind != WallKind::kNeumann) {
        return absl::UnimplementedError("a wall must be Dirichlet or Neumann");
      }
      RETURN_IF_ERROR(wall.value.Check(absl::StrCat("a wall value of axis ", i), {shape[1 - i]}));
      axis.alpha[side] = wall.kind == WallKind::kNeumann ? 1 : 0;
      axis.beta[side] = wall.kind == WallKind::kNeumann ? h : 1;
      summary.wall_values[i][side] = wall.value;
      summary.has_walls[i] = true;
    }
  }
  summary.key = MakeKey("grid", coefficients);
  return std::make_shared<GridPlan>(std::move(summary), coefficients);
}

}  // namespace headrace
