#include "kernels/solve/grid/assembly.h"

#include <algorithm>

#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/carving.h"

namespace headrace::grid {
namespace {

constexpr double kFacesWork = 100;  // Of a kernel that fills in a stencil, for each cell.

double PowerOfTwoNear(double value) {
  constexpr int kWidestExponent = 1000;
  return value > 0
             ? std::ldexp(1.0, std::clamp(std::ilogb(value), -kWidestExponent, kWidestExponent))
             : 1;
}

struct Arrays {
  Faces<double> wide;
  Faces<float> narrow;
  double* wall_conductivity[kAxes][2];
};

template <typename T>
Faces<T> LayOutFaces(const Lattice& lattice, Carving& carving) {
  Faces<T> faces = {.lattice = lattice, .ground = carving.Take<T>(lattice.cells())};
  for (int axis = kAxes - lattice.rank(); axis < kAxes; ++axis) {
    faces.link[axis] = carving.Take<T>(lattice.cells());
  }
  return faces;
}

Arrays LayOutArrays(const Geometry& geometry, Carving& carving) {
  Arrays arrays = {LayOutFaces<double>(geometry.lattice, carving),
                   LayOutFaces<float>(geometry.lattice, carving)};
  for (int axis = geometry.first_axis; axis < kAxes; ++axis) {
    for (double*& wall : arrays.wall_conductivity[axis]) {
      wall = carving.Take<double>(geometry.Face(axis).cells());
    }
  }
  return arrays;
}

int64_t ArrayBytes(const Geometry& geometry) {
  return BytesTakenBy([&](Carving& carving) { LayOutArrays(geometry, carving); });
}

template <int kRank, typename T>
FaceStencil<T, kRank> WithRank(const Faces<T>& faces) {
  return {faces.lattice, {faces.link[0], faces.link[1], faces.link[2]}, faces.ground};
}

absl::Status FaultOf(const Geometry& geometry, const AssemblyReport& report) {
  if (report.census.faulty == 0) return absl::OkStatus();
  const Lattice& lattice = geometry.lattice;
  Shape cell;
  for (int axis = geometry.first_axis; axis < kAxes; ++axis) {
    cell.push_back((lattice.cells() - report.census.faulty) / lattice.Stride(axis) %
                   lattice.size[axis]);
  }
  for (const auto& [name, value] :
       {std::pair("conductivity", report.conductivity), std::pair("shift", report.shift)}) {
    if (!(value >= 0 && std::isfinite(value))) {
      return Invalid(name, " is ", value, " at ", ToString(cell),
                     "; expected a finite number, 0 or more");
    }
  }
  return Invalid("conductivity is ", report.conductivity, " and shift ", report.shift, " at ",
                 ToString(cell), ", which overflows; expected smaller numbers or a wider spacing");
}

// The ties that leave out what a high contrast cuts, if the contrast is high.
std::optional<Ties> SealsOf(const Geometry& geometry, Ties ties, const Census& census) {
  constexpr double kHighContrast = 5e4;
  constexpr double kNearlyLeast = 30;
  if (census.largest_k * census.largest_inverse_k <= kHighContrast) return std::nullopt;
  ties.weak = 1 / kHighContrast;
  ties.faint = kNearlyLeast / census.largest_inverse_k;  // For a seal with no sharp edge.
  ties.weak_ground = ties.weak * std::ranges::max(geometry.axes, {}, &Axis::weight).weight;
  ties.top = census.largest_k;
  return ties;
}

// The stencil of `scale` times A.
template <typename T, int kRank>
ConstantStencil<T, kRank> MakeConstantStencil(const Geometry& geometry, const Materials& materials,
                                              double scale) {
  using Stencil = ConstantStencil<T, kRank>;
  const double k = scale * materials.conductivity.constant;
  Stencil stencil = {geometry.lattice};
  for (int axis = 0; axis < kAxes; ++axis) {
    stencil.weight[axis] = static_cast<T>(k * geometry.axes[axis].weight);
  }
  for (int i = 0; i < 4 * 4 * 4; ++i) {
    const int edge[kAxes] = {i / 16, i / 4 % 4, i % 4};
    double ground = scale * materials.shift.constant;
    double links = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      const bool low = (edge[axis] & Stencil::kLow) != 0;
      const bool high = (edge[axis] & Stencil::kHigh) != 0;
      ground += k * geometry.axes[axis].Ground(low, high);
      links += k * geometry.axes[axis].weight * ((low ? 0 : 1) + (high ? 0 : 1));
    }
    const auto diagonal = static_cast<T>(ground + links);
    stencil.ground[edge[0]][edge[1]][edge[2]] = static_cast<T>(ground);
    stencil.inverse[edge[0]][edge[1]][edge[2]] = diagonal > 0 ? 1 / diagonal : 0;
  }
  return stencil;
}

// What comes of the census.
template <int kRank>
void Complete(Agenda& agenda, const Census& census, const Ties& ties, const Faces<float>& narrow,
              Assembly<FaceStencil, kRank>& assembly) {
  const Lattice& lattice = assembly.geometry.lattice;
  if (census.held > 0) assembly.with_held_cells = ties.faces;
  assembly.unit = PowerOfTwoNear(std::sqrt(census.largest) / std::sqrt(census.largest_inverse));
  assembly.spread = census.largest * census.largest_inverse;
  agenda.Launch(kFacesWork, NarrowFaces{lattice.Cells(), ties.faces, narrow, 1 / assembly.unit});

  assembly.seals = SealsOf(assembly.geometry, ties, census);

  // Where every cell conducts, any ground or held cell anchors them all. The search for sealed
  // regions needs the singular ones listed, even if there is only the whole grid.
  const bool whole = census.floating == lattice.cells();
  if (whole && !assembly.seals.has_value()) {
    assembly.null_space.SetWhole(lattice);
  } else if (whole || (census.insulating > 0 && census.floating > 0)) {
    assembly.null_space.FindRegions(agenda, ties);
  }
}

}  // namespace

template <int kRank>
absl::Status Assemble(Stream& /*stream*/, Agenda& /*agenda*/, const Materials& materials,
                      std::span<const Buffer> /*inputs*/,
                      Assembly<ConstantStencil, kRank>& assembly) {
  const Geometry& geometry = assembly.geometry;
  assembly.wide = MakeConstantStencil<double, kRank>(geometry, materials, 1);
  assembly.unit = PowerOfTwoNear(Diagonal(assembly.wide.RowAt({})));
  assembly.narrow = MakeConstantStencil<float, kRank>(geometry, materials, 1 / assembly.unit);
  for (auto& walls : assembly.wall_conductivity) {
    std::ranges::fill(walls, materials.conductivity.View({}));
  }
  constexpr int kBoth = ConstantStencil<double, kRank>::kBoth;
  if (assembly.wide.ground[kBoth][kBoth][kBoth] == 0) {
    assembly.null_space.SetWhole(geometry.lattice);
  }
  return absl::OkStatus();
}

template <int kRank>
absl::Status Assemble(Stream& stream, Agenda& agenda, const Materials& materials,
                      std::span<const Buffer> inputs, Assembly<FaceStencil, kRank>& assembly) {
  const Geometry& geometry = assembly.geometry;
  ASSIGN_OR_RETURN(assembly.memory, stream.Allocate(ArrayBytes(geometry)));
  Carving carving(assembly.memory);
  const Arrays arrays = LayOutArrays(geometry, carving);
  assembly.wide = WithRank<kRank>(arrays.wide);
  assembly.narrow = WithRank<kRank>(arrays.narrow);

  ASSIGN_OR_RETURN(const Buffer report, stream.AllocatePacked(sizeof(AssemblyReport)));
  AssembleFaces assemble = {.extent = geometry.lattice.Cells(),
                            .geometry = geometry,
                            .conductivity = materials.conductivity.View(inputs),
                            .shift = materials.shift.View(inputs),
                            .fixed = materials.fixed.View(inputs),
                            .faces = arrays.wide,
                            .report = report.as<AssemblyReport>()};
  for (int wall = 0; wall < 2 * kAxes; ++wall) {
    double* const conductivity = arrays.wall_conductivity[wall / 2][wall % 2];
    assemble.wall_conductivity[wall / 2][wall % 2] = conductivity;
    assembly.wall_conductivity[wall / 2][wall % 2] = {.data = conductivity};
  }
  agenda.Launch(kFacesWork, assemble);
  const Ties ties = {arrays.wide, assemble.conductivity};
  agenda.Add(0, [report, ties, arrays, &agenda, &assembly](Stream& stream) -> absl::Status {
    ASSIGN_OR_RETURN(const auto reports, stream.Read<AssemblyReport>(report, 1));
    RETURN_IF_ERROR(FaultOf(assembly.geometry, reports[0]));
    Complete(agenda, reports[0].census, ties, arrays.narrow, assembly);
    return absl::OkStatus();
  });
  return absl::OkStatus();
}

int64_t VariableAssemblyBytes(const Geometry& geometry, const Materials& materials) {
  const int64_t for_regions = materials.may_have_regions() ? Regions<double>::kBytesPerCell : 0;
  return ArrayBytes(geometry) + for_regions * geometry.lattice.cells();
}

using Inputs = std::span<const Buffer>;
template absl::Status Assemble(Stream&, Agenda&, const Materials&, Inputs,
                               Assembly<ConstantStencil, 2>&);
template absl::Status Assemble(Stream&, Agenda&, const Materials&, Inputs,
                               Assembly<ConstantStencil, 3>&);
template absl::Status Assemble(Stream&, Agenda&, const Materials&, Inputs,
                               Assembly<FaceStencil, 2>&);
template absl::Status Assemble(Stream&, Agenda&, const Materials&, Inputs,
                               Assembly<FaceStencil, 3>&);

}  // namespace headrace::grid
