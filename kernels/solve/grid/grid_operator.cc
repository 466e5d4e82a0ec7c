#include "kernels/solve/grid/grid_operator.h"

#include <optional>

#include "kernels/core/dispatch.h"
#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/multigrid_cg.h"
#include "kernels/solve/grid/sweeps.h"
#include "kernels/solve/methods.h"

namespace headrace::grid {
namespace {

template <template <typename, int> class Stencil, int kRank>
class GridOperator : public Operator {
 public:
  using Wide = Stencil<double, kRank>;

  GridOperator(Assembly<Stencil, kRank> assembly, std::optional<Hierarchy> hierarchy)
      : a_(std::move(assembly)), hierarchy_(std::move(hierarchy)) {}

  int64_t bytes() const override {
    return a_.memory.size() + a_.null_space.bytes() + (hierarchy_ ? hierarchy_->bytes() : 0);
  }

  absl::StatusOr<Method> ChooseMethod(Method asked) const override {
    return asked == Method::kAuto ? Method::kCg : asked;
  }

  void Apply(Stream& stream, Systems systems, DType dtype, const void* x, void* y) const override {
    WithRealType(dtype, [&]<typename T>(T) {
      stream.Launch(ApplyStencil<Wide, T>{Cells(systems), systems, a_.wide,
                                          static_cast<const T*>(x), static_cast<T*>(y)});
    });
  }

  void Sweep(Stream& stream, Systems systems, const Relaxation& relaxation, int64_t count,
             const SweepVectors& vectors) const override {
    const auto sweep = [&]<typename T>(const Stencil<T, kRank>& stencil, double b_scale) {
      Sweeper(stream.device(), stencil, static_cast<T>(b_scale))
          .Sweep(stream, systems, relaxation, count,
                 {static_cast<const T*>(vectors.b), static_cast<const T*>(vectors.from),
                  static_cast<T*>(vectors.to), static_cast<T*>(vectors.spare)});
    };
    vectors.dtype == DType::kFloat32 ? sweep(a_.narrow, 1 / a_.unit) : sweep(a_.wide, 1);
  }

  void MeasureRightSide(Stream& stream, Systems systems, const double* b) const override {
    stream.Launch(MeasureStencilRightSide<Wide>{Cells(systems), systems, a_.wide, b});
  }

  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x, double* r,
                     const Verdict& verdict) const override {
    stream.Launch(JudgeStencilResidual<Wide>{StacksOf(a_.wide, systems.count), systems, a_.wide, b,
                                             x, verdict, r});
  }

  absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method method, const Relaxation& relaxation,
      const Equations& equations) const override {
    if (!hierarchy_.has_value()) return NewGaussSeidel(stream, *this, relaxation, equations);
    const Extent extent = equations.extent();
    ASSIGN_OR_RETURN(Cycle cycle, Cycle::Make(stream, *hierarchy_, extent.systems));
    if (a_.seals.has_value()) {
      stream.Launch(DoubtFirstIterates{{.columns = extent.systems}, equations.systems.states});
    }
    if (method == Method::kCg) {
      ASSIGN_OR_RETURN(Buffer direction,
                       stream.AllocatePacked(extent.systems * extent.columns * sizeof(float)));
      return std::make_unique<MultigridCg<Assembly<Stencil, kRank>>>(
          a_, std::move(cycle), std::move(direction), equations);
    }
    const auto precondition = [cycle = std::move(cycle), extent, x = equations.x, this](
                                  Stream& stream, Systems systems, const double* r, double* z) {
      stream.Launch(NarrowResidual{extent, systems, r, cycle.b()});
      cycle.Run(stream, systems);
      LaunchStep(stream, WidenCorrection{extent, systems, 1 / a_.unit, cycle.x(), z},
                 a_.seals.has_value(), x);
    };
    return NewBicgstab(stream, *this, {precondition, kCyclePasses}, equations);
  }

  bool holds_cells() const override { return a_.with_held_cells.has_value(); }

  void AddBoundaryTerms(Stream& stream, Systems systems, SystemSources sources, DType dtype,
                        void* b, void* x) const override {
    const Geometry& geometry = a_.geometry;
    WithRealType(dtype, [&]<typename T>(T) {
      for (int axis = geometry.first_axis; axis < kAxes; ++axis) {
        if (geometry.lattice.periodic[axis]) continue;
        const auto& [low, high] = a_.wall_conductivity[axis];
        stream.Launch(AddWallTerms<T>{geometry.Face(axis).Cells(systems.count),
                                      sources,
                                      geometry,
                                      axis,
                                      {low, high},
                                      static_cast<T*>(b)});
      }
      if (!a_.with_held_cells.has_value()) return;
      stream.Launch(AddHeldTerms<T>{Cells(systems), sources, *a_.with_held_cells,
                                    static_cast<T*>(b), static_cast<T*>(x)});
    });
  }

  void RestoreHeldCells(Stream& stream, Systems systems, SystemSources sources,
                        DType dtype) const override {
    if (!a_.with_held_cells.has_value()) return;
    WithRealType(dtype, [&]<typename T>(T) {
      stream.Launch(RestoreHeld<T>{Cells(systems), sources, a_.with_held_cells->ground});
    });
  }

  bool singular() const override { return !a_.null_space.empty(); }

  absl::Status RemoveNullSpace(Stream& stream, Systems systems, double* v,
                               bool counts) const override {
    return a_.null_space.Remove(stream, systems, v, counts);
  }

 private:
  Extent Cells(Systems systems) const { return a_.geometry.lattice.Cells(systems.count); }

  const Assembly<Stencil, kRank> a_;
  const std::optional<Hierarchy> hierarchy_;
};

template <template <typename, int> class Stencil, int kRank>
absl::StatusOr<std::shared_ptr<const Operator>> Complete(Stream& stream,
                                                         Assembly<Stencil, kRank> assembly,
                                                         bool multigrid) {
  std::optional<Hierarchy> hierarchy;
  if (multigrid) {
    ASSIGN_OR_RETURN(hierarchy, Hierarchy::Build(stream, assembly.geometry, assembly.narrow));
    if (assembly.seals.has_value()) {
      RETURN_IF_ERROR(hierarchy->AddSealedRegions(stream, *assembly.seals, 1 / assembly.unit));
    }
  }
  return std::make_shared<GridOperator<Stencil, kRank>>(std::move(assembly), std::move(hierarchy));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Operator>> BuildOperator(Stream& stream,
                                                              const Geometry& geometry,
                                                              const Materials& materials,
                                                              std::span<const Buffer> inputs,
                                                              bool multigrid) {
  const auto build = [&]<int kRank>() -> absl::StatusOr<std::shared_ptr<const Operator>> {
    if (materials.constant()) {
      return Complete(stream, AssembleConstant<kRank>(geometry, materials), multigrid);
    }
    ASSIGN_OR_RETURN(auto assembly, AssembleVariable<kRank>(stream, geometry, materials, inputs));
    return Complete(stream, std::move(assembly), multigrid);
  };
  return geometry.lattice.rank() == 2 ? build.operator()<2>() : build.operator()<3>();
}

}  // namespace headrace::grid
