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

  explicit GridOperator(const Geometry& geometry) : a_{geometry} {}

  // Leaves most of the work to `agenda`, which needs the inputs to stay.
  absl::Status SetUp(Stream& stream, Agenda& agenda, const Materials& materials,
                     std::span<const Buffer> inputs, bool multigrid) {
    RETURN_IF_ERROR(Assemble(stream, agenda, materials, inputs, a_));
    if (!multigrid) return absl::OkStatus();
    agenda.Add(0, [this, &agenda](Stream& /*stream*/) {
      hierarchy_.emplace(a_.geometry);
      if (a_.seals.has_value()) {
        hierarchy_->FindSealedRegions(agenda, *a_.seals, 1 / a_.unit, a_.null_space.regions());
      }
      hierarchy_->Coarsen(agenda, a_.narrow);
      return absl::OkStatus();
    });
    return absl::OkStatus();
  }

  int64_t bytes() const override {
    return a_.memory.size() + a_.null_space.bytes() + (hierarchy_ ? hierarchy_->bytes() : 0);
  }

  absl::StatusOr<Method> ChooseMethod(Method asked) const override {
    if (asked != Method::kGaussSeidel) RETURN_IF_ERROR(CheckSpread("multigrid"));
    // Around sealed regions, the cycle's rounding swamps the residual that BiCGStab steers by.
    const bool sealed = hierarchy_.has_value() && hierarchy_->has_sealed_regions();
    return asked == Method::kAuto || sealed ? Method::kCg : asked;
  }

  absl::Status CheckRange(DType dtype, bool sweeping) const override {
    if (!sweeping || dtype != DType::kFloat32) return absl::OkStatus();
    if (std::isnormal(static_cast<float>(1 / a_.unit))) return CheckSpread("float32 sweeps");
    return Invalid("the grid's diagonal is about ", a_.unit,
                   "; float32 sweeps expect 1e-38 to 1e37, so make b float64");
  }

  void Apply(Stream& stream, Systems systems, DType dtype, const void* x, void* y) const override {
    WithRealType(dtype, [&]<typename T>(T) {
      stream.Launch(ApplyStencil<Wide, T>{ByStacks(a_.wide, systems), static_cast<const T*>(x),
                                          static_cast<T*>(y)});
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
    stream.Launch(MeasureStencilRightSide<Wide>{{{Cells(systems), systems}, a_.wide}, b});
  }

  void JudgeResidual(Stream& stream, Systems systems, const double* b, const double* x, double* r,
                     const Verdict& verdict) const override {
    stream.Launch(JudgeStencilResidual<Wide>{ByStacks(a_.wide, systems), b, x, verdict, r});
  }

  absl::StatusOr<std::unique_ptr<Iteration>> NewIteration(
      Stream& stream, Method method, const Relaxation& relaxation,
      const Equations& equations) const override {
    if (!hierarchy_.has_value()) return NewGaussSeidel(stream, *this, relaxation, equations);
    const Extent extent = equations.extent();
    ASSIGN_OR_RETURN(Cycle cycle, Cycle::Make(stream, *hierarchy_, extent.systems));
    if (method == Method::kCg) {
      ASSIGN_OR_RETURN(Buffer direction,
                       stream.AllocatePacked(extent.systems * extent.columns * sizeof(float)));
      return std::make_unique<MultigridCg<Assembly<Stencil, kRank>>>(
          a_, std::move(cycle), std::move(direction), equations);
    }
    const auto precondition = [cycle = std::move(cycle), extent, unit = a_.unit](
                                  Stream& stream, Systems systems, const double* r, double* z) {
      stream.Launch(NarrowResidual{{extent, systems}, r, cycle.b()});
      cycle.Run(stream, systems);
      stream.Launch(WidenCorrection{{extent, systems}, 1 / unit, cycle.x(), z});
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
  // That the float32 stencil holds every row.
  absl::Status CheckSpread(absl::string_view user) const {
    constexpr double kWidest = 1e72;
    if (a_.spread <= kWidest) return absl::OkStatus();
    return Invalid("conductivity and shift give diagonals ", a_.spread,
                   " times apart; expected at most ", kWidest, " for ", user,
                   ", so use a conductivity of 0 or fixed cells for the extremes");
  }

  Extent Cells(Systems systems) const { return a_.geometry.lattice.Cells(systems.count); }

  Assembly<Stencil, kRank> a_;
  std::optional<Hierarchy> hierarchy_;
};

template <template <typename, int> class Stencil, int kRank>
Builder NewBuilderOf(const Geometry& geometry, const Materials& materials, bool multigrid) {
  return
      [materials, multigrid, a = std::make_shared<GridOperator<Stencil, kRank>>(geometry),
       agenda = std::unique_ptr<Agenda>()](Stream& stream, std::span<const Buffer> inputs) mutable
          -> absl::StatusOr<std::shared_ptr<const Operator>> {
        if (agenda == nullptr) {
          agenda = std::make_unique<Agenda>(stream.device());
          RETURN_IF_ERROR(a->SetUp(stream, *agenda, materials, inputs, multigrid));
        }
        RETURN_IF_ERROR(agenda->Advance(stream));
        return agenda->empty() ? a : nullptr;
      };
}

}  // namespace

Builder NewGridBuilder(const Geometry& geometry, const Materials& materials, bool multigrid) {
  const bool flat = geometry.lattice.rank() == 2;
  const auto of_constants =
      flat ? NewBuilderOf<ConstantStencil, 2> : NewBuilderOf<ConstantStencil, 3>;
  const auto of_arrays = flat ? NewBuilderOf<FaceStencil, 2> : NewBuilderOf<FaceStencil, 3>;
  return (materials.constant() ? of_constants : of_arrays)(geometry, materials, multigrid);
}

}  // namespace headrace::grid
