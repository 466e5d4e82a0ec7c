#include "kernels/solve/grid/grid.h"

#include <cfloat>

#include "kernels/backend/plan.h"
#include "kernels/solve/grid/grid_operator.h"
#include "kernels/solve/grid/multigrid_cg.h"
#include "kernels/solve/methods.h"

namespace headrace {
namespace {

using grid::Geometry;
using grid::kAxes;
using grid::Materials;

// Kernels number a grid's cells in 32 bits, with room to look past an edge.
constexpr int64_t kMostCells = 2'000'000'000;
constexpr int64_t kLongestAxis = 1'000'000'000;

class GridPlan : public OperatorPlan {
 public:
  GridPlan(Summary summary, const Geometry& geometry, Materials materials)
      : OperatorPlan(std::move(summary)), geometry_(geometry), materials_(std::move(materials)) {}

  absl::Status CheckOptions(const SolveOptions& options) const override {
    if (options.relaxation.ordering == Ordering::kMulticolor) return absl::OkStatus();
    return Invalid("ordering natural is for matrices; a grid takes multicolor");
  }

  Needs NeedsFor(const Use& use) const override {
    const int64_t cells = geometry_.lattice.cells();
    const int64_t vector_bytes = cells * int64_t{sizeof(double)};
    const int64_t region_cells = materials_.may_have_regions() ? cells : 0;
    const int64_t search_bytes = region_cells * grid::Regions<double>::kSearchBytesPerCell;
    Needs needs;
    if (!materials_.constant()) needs.setup_bytes = VariableAssemblyBytes(geometry_, materials_);
    // The null space goes out of b twice running, and each time takes new memory.
    needs.system_bytes = 2 * region_cells * int64_t{sizeof(double)};
    if (use.method == Method::kGaussSeidel) {
      needs.setup_bytes += search_bytes;
      needs.system_bytes += vector_bytes;
      return needs;
    }
    constexpr double kUsualIterations = 8;
    needs.variant = 1;
    // The searches for regions are over before the levels take their memory.
    needs.setup_bytes +=
        region_cells * grid::Regions<float>::kBytesPerCell +
        std::max(search_bytes, grid::Hierarchy::BytesFor(geometry_, materials_.constant()));
    needs.system_bytes +=
        grid::Cycle::BytesFor(geometry_) +
        (use.method == Method::kBicgstab ? kBicgstabVectors * vector_bytes : vector_bytes / 2);
    needs.passes = kUsualIterations * grid::kCgPasses;
    return needs;
  }

  Builder NewBuilder(const Use& use) const override {
    return NewGridBuilder(geometry_, materials_, /*multigrid=*/use.method != Method::kGaussSeidel);
  }

 private:
  const Geometry geometry_;
  const Materials materials_;
};

absl::Status CheckShape(const Shape& shape) {
  const auto refuse = [&](const auto&... expected) {
    return Invalid("grid shape is ", ToString(shape), "; expected ", expected...);
  };
  if (shape.size() != 2 && shape.size() != 3) return refuse("two or three axes");
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > kLongestAxis) {
    return refuse("sizes from 1 to ", kLongestAxis);
  }
  if (CountElements(shape).value_or(kMaxElements) > kMostCells) {
    return refuse("at most ", kMostCells, " cells");
  }
  return absl::OkStatus();
}

absl::StatusOr<Materials> CheckMaterials(const GridOptions& options) {
  Materials materials = {options.conductivity, options.shift, options.fixed.value_or(Field{})};
  for (const auto& [name, field] :
       {std::pair("conductivity", &materials.conductivity), std::pair("shift", &materials.shift)}) {
    RETURN_IF_ERROR(field->Check(name, options.shape));
    if (field->constant < 0) return Invalid(name, " is ", field->constant, "; expected 0 or more");
  }
  if (const auto& fixed = materials.fixed.array;
      fixed.has_value() && (fixed->dtype() != DType::kBool || fixed->shape() != options.shape)) {
    return Invalid("fixed is ", fixed->ToString(), "; expected bool ", ToString(options.shape));
  }
  return materials;
}

// Sets the leak and the gain on one `side` of `axis`.
absl::Status LowerWall(const Wall& wall, int side, grid::Axis& axis) {
  double& leak = axis.leak[side];
  double& gain = axis.gain[side];
  switch (wall.kind) {
    case WallKind::kDirichlet: leak = gain = 1; break;
    case WallKind::kNeumann: gain = axis.spacing; break;
    case WallKind::kRobin:
      gain = 1 / (wall.a / 2 + wall.b / axis.spacing);
      leak = wall.a * gain;
      if (!(leak >= 0 && std::isfinite(leak) && std::isfinite(gain) && gain != 0)) {
        return Invalid("a Robin wall has a = ", wall.a, " and b = ", wall.b,
                       "; expected finite numbers of one sign, not both 0");
      }
      break;
    case WallKind::kPeriodic:
      if (!wall.value.IsZero()) return Invalid("a periodic wall takes no value");
      break;
  }
  return absl::OkStatus();
}

absl::StatusOr<grid::Axis> LowerAxis(double spacing, const std::array<Wall, 2>& walls,
                                     const Shape& face) {
  grid::Axis axis = {.spacing = spacing, .weight = 1 / (spacing * spacing)};
  if (!(spacing > 0 && std::isnormal(axis.weight))) {
    return Invalid("spacing is ", spacing, "; expected a number from 1e-150 to 1e150");
  }
  if ((walls[0].kind == WallKind::kPeriodic) != (walls[1].kind == WallKind::kPeriodic)) {
    return Invalid("boundary is periodic on one side only; expected both sides or neither");
  }
  for (int side = 0; side < 2; ++side) {
    RETURN_IF_ERROR(LowerWall(walls[side], side, axis));
    RETURN_IF_ERROR(walls[side].value.Check("a wall's value", face));
  }
  return axis;
}

// That the numbers of a constant stencil neither overflow nor vanish.
absl::Status CheckRange(const Geometry& geometry, const Materials& materials) {
  const double k = materials.conductivity.constant;
  double diagonal = materials.shift.constant;
  for (const grid::Axis& axis : geometry.axes) {
    diagonal += k * (2 * axis.weight + axis.Ground(true, true));
  }
  if (std::isnormal(2 * diagonal) && std::isnormal(diagonal)) return absl::OkStatus();
  return Invalid("conductivity is ", k, " and shift ", materials.shift.constant,
                 ", which with this spacing give a diagonal of ", diagonal,
                 "; expected one from 1e-300 to 1e300");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const OperatorPlan>> PlanGrid(const GridOptions& options) {
  const Shape& shape = options.shape;
  RETURN_IF_ERROR(CheckShape(shape));
  const auto rank = static_cast<int>(shape.size());
  ASSIGN_OR_RETURN(Materials materials, CheckMaterials(options));
  ASSIGN_OR_RETURN(const auto spacing, ForEachAxis("spacing", options.spacing, rank, 1));
  ASSIGN_OR_RETURN(const auto boundary, ForEachAxis("boundary", options.boundary, rank, {}));

  OperatorPlan::Summary summary = {.shape = shape};
  Geometry geometry = {.lattice = {.size = {1, 1, 1}}, .first_axis = kAxes - rank};
  for (int i = 0; i < rank; ++i) {
    Shape face = shape;
    face.erase(face.begin() + i);
    const auto lowered = LowerAxis(spacing[i], boundary[i], face);
    if (!lowered.ok()) return Within(absl::StrCat("axis ", i), lowered.status());
    const int axis = geometry.first_axis + i;
    geometry.axes[axis] = *lowered;
    geometry.lattice.size[axis] = static_cast<int>(shape[i]);
    summary.has_walls[i] = boundary[i][0].kind != WallKind::kPeriodic;
    geometry.lattice.periodic[axis] = !summary.has_walls[i] && shape[i] > 1;
    summary.wall_values[i] = {boundary[i][0].value, boundary[i][1].value};
  }

  // A launch for each colour reads and writes u, and reads b and any links and ground.
  const int arrays = materials.constant() ? 3 : 4 + rank;
  summary.pass_work = 8.0 * arrays * geometry.lattice.cells();
  if (materials.constant()) {
    RETURN_IF_ERROR(CheckRange(geometry, materials));
    summary.key = MakeKey("grid", rank, geometry.lattice.size, geometry.lattice.periodic,
                          geometry.axes, materials.conductivity.constant, materials.shift.constant);
  }
  return std::make_shared<GridPlan>(std::move(summary), geometry, std::move(materials));
}

}  // namespace headrace
