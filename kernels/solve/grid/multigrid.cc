#include "kernels/solve/grid/multigrid.h"

#include <limits>

#include "kernels/solve/grid/carving.h"
#include "kernels/solve/grid/coarsening_kernels.h"
#include "kernels/solve/grid/cycle_kernels.h"
#include "kernels/solve/grid/sweeps.h"

namespace headrace::grid {

// One level's share of a V-cycle.
class Level {
 public:
  virtual ~Level() = default;

  // Smooths from zero, and restricts the residual.
  virtual void Descend(Stream& stream, Systems systems, const LevelVectors& own,
                       float* coarse_b) const = 0;

  // Adds the coarse correction, and smooths into x.
  virtual void Ascend(Stream& stream, Systems systems, const LevelVectors& own,
                      const float* coarse_x) const = 0;

  // For the last level, where one sweep solves the one cell.
  virtual void Solve(Stream& stream, Systems systems, const LevelVectors& own) const = 0;
};

namespace {

template <typename Stencil>
class StencilLevel : public Level {
 public:
  StencilLevel(Device& device, const Stencil& stencil, const Interpolation& down)
      : stencil_(stencil),
        down_(down),
        sweeper_(device, stencil),
        fused_(device.registry().Find<Launcher<Descent<Stencil>>>() != nullptr && down.halved[1] &&
               down.halved[2] && !down.fine.HasSeam(1) && !down.fine.HasSeam(2)) {}

  void Descend(Stream& stream, Systems systems, const LevelVectors& own,
               float* coarse_b) const override {
    float* const smoothed = Smoothed(own);
    if (fused_) {
      return stream.Launch(Descent<Stencil>{{systems, stencil_, down_, own.b, smoothed}, coarse_b});
    }
    float* const residual = smoothed == own.x ? own.spare : own.x;
    sweeper_.Sweep(stream, systems, {kSmoothingOmega<Stencil>}, kSmoothingSweeps,
                   {own.b, nullptr, smoothed});
    stream.Launch(LevelResidual<Stencil>{StacksOf(stencil_, systems.count), systems, stencil_,
                                         own.b, smoothed, residual});
    stream.Launch(Restrict<Stencil::kRank>{down_.coarse.Cells(systems.count), systems, down_,
                                           residual, coarse_b});
  }

  void Ascend(Stream& stream, Systems systems, const LevelVectors& own,
              const float* coarse_x) const override {
    float* const smoothed = Smoothed(own);
    if (fused_) {
      return stream.Launch(
          Ascent<Stencil>{{systems, stencil_, down_, own.b, smoothed}, coarse_x, own.x});
    }
    stream.Launch(Prolong<Stencil::kRank>{down_.coarse.Cells(systems.count), systems, down_,
                                          coarse_x, smoothed});
    // Sweeping backward keeps the cycle symmetric, as CG needs it to be.
    sweeper_.Sweep(stream, systems, {kSmoothingOmega<Stencil>, Direction::kBackward},
                   kSmoothingSweeps, {own.b, smoothed, own.x});
  }

  void Solve(Stream& stream, Systems systems, const LevelVectors& own) const override {
    sweeper_.Sweep(stream, systems, {}, 1, {own.b, nullptr, own.x});
  }

 private:
  // Where the iterate waits for the coarse levels: apart from x, unless sweeps work in place.
  float* Smoothed(const LevelVectors& own) const {
    return fused_ || sweeper_.blocked() ? own.spare : own.x;
  }

  const Stencil stencil_;
  const Interpolation down_;
  const Sweeper<Stencil> sweeper_;
  const bool fused_;
};

// The steps down to one cell, without their weights. Gauss-Seidel smooths only along the axes with
// the finest spacing, so only those are halved.
std::vector<Interpolation> PlanCoarsening(const Geometry& geometry) {
  constexpr double kNearlyFinest = 1.42;
  std::vector<Interpolation> steps;
  double spacing[kAxes];
  for (int axis = 0; axis < kAxes; ++axis) spacing[axis] = geometry.axes[axis].spacing;
  for (Lattice lattice = geometry.lattice; lattice.cells() > 1; lattice = steps.back().coarse) {
    double finest = std::numeric_limits<double>::infinity();
    for (int axis = 0; axis < kAxes; ++axis) {
      if (lattice.size[axis] > 1) finest = std::min(finest, spacing[axis]);
    }
    Interpolation& step = steps.emplace_back(Interpolation{lattice, lattice});
    for (int axis = 0; axis < kAxes; ++axis) {
      step.halved[axis] = lattice.size[axis] > 1 && spacing[axis] <= kNearlyFinest * finest;
      if (!step.halved[axis]) continue;
      spacing[axis] *= 2;
      step.coarse.size[axis] = CeilDiv(lattice.size[axis], 2);
      step.coarse.periodic[axis] &= step.coarse.size[axis] > 1;
    }
  }
  return steps;
}

struct CoarseLevel {
  Interpolation from_above;
  std::vector<float*> planes;
};

std::vector<CoarseLevel> LayOutLevels(const Geometry& geometry, bool constant, Carving& carving) {
  const int planes = geometry.lattice.rank() == 2 ? BoxStencil<2>::kPlanes : BoxStencil<3>::kPlanes;
  std::vector<CoarseLevel> levels;
  for (Interpolation step : PlanCoarsening(geometry)) {
    step.layout = Layout::Of(step.coarse, /*folded=*/constant);
    const auto take = [&] { return carving.Take<float>(step.layout.slots()); };
    for (int neighbour = 0; neighbour < kBoxCells; ++neighbour) {
      if (neighbour != kCentre && step.Reaches(neighbour)) step.weights[neighbour] = take();
    }
    std::ranges::generate(
        levels.emplace_back(CoarseLevel{step, std::vector<float*>(planes)}).planes, take);
  }
  return levels;
}

std::vector<LevelVectors> LayOutVectors(const Geometry& geometry, int64_t systems,
                                        Carving& carving) {
  std::vector<LevelVectors> vectors;
  const auto add = [&](const Lattice& lattice) {
    const auto take = [&] { return carving.Take<float>(systems * lattice.cells()); };
    vectors.push_back({take(), take(), take()});
  };
  add(geometry.lattice);
  for (const Interpolation& step : PlanCoarsening(geometry)) add(step.coarse);
  return vectors;
}

// Adds the level of `stencil`, and enqueues the set-up of those `below` it.
template <typename Stencil>
void AddLevels(Stream& stream, const Stencil& stencil, std::span<const CoarseLevel> below,
               std::vector<std::shared_ptr<const Level>>& levels) {
  const Interpolation down = below.empty() ? Interpolation{} : below[0].from_above;
  levels.push_back(std::make_shared<StencilLevel<Stencil>>(stream.device(), stencil, down));
  if (below.empty()) return;

  using Coarse = BoxStencil<Stencil::kRank>;
  Coarse coarse = {down.coarse, down.layout};
  std::ranges::copy(below[0].planes, coarse.planes);
  const Extent slots = down.layout.Slots();
  stream.Launch(WeighInterpolation<Stencil>{slots, stencil, down});
  stream.Launch(ProjectOperator<Stencil>{slots, stencil, down, coarse});
  stream.Launch(InvertDiagonal<Coarse>{slots, coarse});
  AddLevels(stream, coarse, below.subspan(1), levels);
}

}  // namespace

template <typename Stencil>
absl::StatusOr<Hierarchy> Hierarchy::Build(Stream& stream, const Geometry& geometry,
                                           const Stencil& fine) {
  constexpr bool kConstant = std::is_same_v<Stencil, ConstantStencil<float, Stencil::kRank>>;
  Hierarchy hierarchy;
  hierarchy.geometry_ = geometry;
  ASSIGN_OR_RETURN(hierarchy.memory_, stream.Allocate(BytesFor(geometry, kConstant)));
  Carving carving(hierarchy.memory_);
  AddLevels(stream, fine, LayOutLevels(geometry, kConstant, carving), hierarchy.levels_);
  return hierarchy;
}

template absl::StatusOr<Hierarchy> Hierarchy::Build(Stream&, const Geometry&,
                                                    const ConstantStencil<float, 2>&);
template absl::StatusOr<Hierarchy> Hierarchy::Build(Stream&, const Geometry&,
                                                    const ConstantStencil<float, 3>&);
template absl::StatusOr<Hierarchy> Hierarchy::Build(Stream&, const Geometry&,
                                                    const FaceStencil<float, 2>&);
template absl::StatusOr<Hierarchy> Hierarchy::Build(Stream&, const Geometry&,
                                                    const FaceStencil<float, 3>&);

int64_t Hierarchy::BytesFor(const Geometry& geometry, bool constant) {
  return BytesTakenBy([&](Carving& carving) { LayOutLevels(geometry, constant, carving); });
}

absl::Status Hierarchy::AddSealedRegions(Stream& stream, const Ties& seals, double scale) {
  ASSIGN_OR_RETURN(sealed_, Regions<float>::Find(stream, seals));
  stream.Launch(GatherLeaks{sealed_.Divisors(), seals, scale});
  Regions<float>::Merge(stream, sealed_.Divisors());
  return absl::OkStatus();
}

absl::StatusOr<Cycle> Cycle::Make(Stream& stream, const Hierarchy& hierarchy, int64_t systems) {
  const auto lay_out = [&](Carving& carving) {
    return LayOutVectors(hierarchy.geometry_, systems, carving);
  };
  Cycle cycle;
  cycle.hierarchy_ = &hierarchy;
  ASSIGN_OR_RETURN(cycle.memory_, stream.AllocatePacked(BytesTakenBy(lay_out)));
  Carving carving(cycle.memory_);
  cycle.vectors_ = lay_out(carving);
  return cycle;
}

int64_t Cycle::BytesFor(const Geometry& geometry) {
  return BytesTakenBy([&](Carving& carving) { LayOutVectors(geometry, 1, carving); });
}

void Cycle::Run(Stream& stream, Systems systems) const {
  const auto& levels = hierarchy_->levels_;
  const size_t last = levels.size() - 1;
  for (size_t i = 0; i < last; ++i) {
    levels[i]->Descend(stream, systems, vectors_[i], vectors_[i + 1].b);
  }
  levels[last]->Solve(stream, systems, vectors_[last]);
  for (size_t i = last; i-- > 0;) {
    levels[i]->Ascend(stream, systems, vectors_[i], vectors_[i + 1].x);
  }
  if (const Regions<float>& sealed = hierarchy_->sealed_; !sealed.empty()) {
    const LevelVectors& fine = vectors_[0];
    stream.Launch(
        SpreadQuotients<float>{sealed.Sum(stream, systems.count, fine.b, fine.spare), 1, fine.x});
  }
}

}  // namespace headrace::grid
