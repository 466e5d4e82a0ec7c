#include "kernels/solve/grid/multigrid.h"

#include <limits>
#include <optional>

#include "kernels/solve/grid/carving.h"
#include "kernels/solve/grid/coarsening_kernels.h"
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

  // Does all the cycle from this level down in one launch, if that can be done and pays. `vectors`
  // start with this level's.
  virtual bool RunTail(Stream& stream, Systems systems,
                       std::span<const LevelVectors> vectors) const = 0;
};

namespace {

template <typename Stencil>
class StencilLevel : public Level {
 public:
  StencilLevel(Device& device, const Stencil& stencil, const Interpolation& down,
               std::optional<CycleTail<Stencil::kRank>> tail)
      : stencil_(stencil),
        down_(down),
        sweeper_(device, stencil),
        can_fuse_(device.registry().Find<Launcher<Descent<Stencil>>>() != nullptr &&
                  down.halved[1] && down.halved[2] && !down.fine.HasSeam(1) &&
                  !down.fine.HasSeam(2)),
        tail_(tail) {}

  void Descend(Stream& stream, Systems systems, const LevelVectors& own,
               float* coarse_b) const override {
    const Leg<Stencil> leg = LegOf(systems, own);
    if (Fuses(systems)) return stream.Launch(Descent<Stencil>{leg, coarse_b});
    sweeper_.Sweep(stream, systems, {kSmoothingOmega<Stencil>}, kSmoothingSweeps,
                   {own.b, nullptr, leg.smoothed});
    leg.RestrictResidual(stream, leg.smoothed == own.x ? own.spare : own.x, coarse_b);
  }

  void Ascend(Stream& stream, Systems systems, const LevelVectors& own,
              const float* coarse_x) const override {
    const Leg<Stencil> leg = LegOf(systems, own);
    if (Fuses(systems)) return stream.Launch(Ascent<Stencil>{leg, coarse_x, own.x});
    leg.Correct(stream, coarse_x);
    // Sweeping backward keeps the cycle symmetric, as CG needs it to be.
    sweeper_.Sweep(stream, systems, {kSmoothingOmega<Stencil>, Direction::kBackward},
                   kSmoothingSweeps, {own.b, leg.smoothed, own.x});
  }

  void Solve(Stream& stream, Systems systems, const LevelVectors& own) const override {
    sweeper_.Sweep(stream, systems, {}, 1, {own.b, nullptr, own.x});
  }

  bool RunTail(Stream& stream, Systems systems,
               std::span<const LevelVectors> vectors) const override {
    if (!tail_.has_value() || Fuses(systems)) return false;
    auto tail = *tail_;
    tail.systems = systems;
    std::ranges::copy(vectors, tail.vectors);
    stream.Launch(tail);
    return true;
  }

 private:
  // Short rows leave most of a fused leg idle, which matters once there are many of them. Either
  // way gives the same bits.
  bool Fuses(Systems systems) const {
    constexpr int kShortRow = 24;
    constexpr int64_t kManyRows = 1 << 15;
    const int* const size = stencil_.lattice.size;
    return can_fuse_ && (size[kX] > kShortRow || systems.count * size[1] < kManyRows);
  }

  // The iterate waits for the coarse levels apart from x, unless sweeps work in place.
  Leg<Stencil> LegOf(Systems systems, const LevelVectors& own) const {
    return {systems, stencil_, down_, own.b,
            Fuses(systems) || sweeper_.blocked() ? own.spare : own.x};
  }

  const Stencil stencil_;
  const Interpolation down_;
  const Sweeper<Stencil> sweeper_;
  const bool can_fuse_;
  const std::optional<CycleTail<Stencil::kRank>> tail_;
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

template <int kRank>
BoxStencil<kRank> StencilOf(const CoarseLevel& level) {
  BoxStencil<kRank> stencil = {level.from_above.coarse, level.from_above.layout};
  std::ranges::copy(level.planes, stencil.planes);
  return stencil;
}

// The levels from `stencil` down, without systems or vectors, if `device` runs them as a tail.
template <typename Stencil, typename Tail = CycleTail<Stencil::kRank>>
std::optional<Tail> TailOf(Device& device, const Stencil& stencil,
                           std::span<const CoarseLevel> below) {
  if constexpr (!Stencil::kStar) {
    if (device.registry().Find<Launcher<Tail>>() != nullptr &&
        stencil.lattice.cells() <= Tail::kMostCells && below.size() < Tail::kMostLevels) {
      Tail tail = {.stencils = {stencil}};
      for (const CoarseLevel& level : below) {
        tail.down[tail.last] = level.from_above;
        tail.stencils[++tail.last] = StencilOf<Stencil::kRank>(level);
      }
      return tail;
    }
  }
  return std::nullopt;
}

// Adds the level of `stencil`, and has `agenda` work out those `below` it.
template <typename Stencil>
void AddLevels(Device& device, Agenda& agenda, const Stencil& stencil,
               std::span<const CoarseLevel> below, double least_energy,
               std::vector<std::shared_ptr<const Level>>& levels) {
  const Interpolation down = below.empty() ? Interpolation{} : below[0].from_above;
  levels.push_back(std::make_shared<StencilLevel<Stencil>>(device, stencil, down,
                                                           TailOf(device, stencil, below)));
  if (below.empty()) return;

  constexpr double kWork = Stencil::kRank == 2 ? 1000 : 6000;  // Of projecting, for each slot.
  const auto coarse = StencilOf<Stencil::kRank>(below[0]);
  const Extent slots = {.columns = down.layout.slots()};
  agenda.LaunchInParts(kWork / 2, WeighInterpolation<Stencil>{slots, stencil, down});
  agenda.LaunchInParts(kWork, ProjectOperator<Stencil>{slots, stencil, down, coarse, least_energy});
  agenda.LaunchInParts(kWork / 20, InvertDiagonal<BoxStencil<Stencil::kRank>>{slots, coarse});
  AddLevels(device, agenda, coarse, below.subspan(1), least_energy, levels);
}

}  // namespace

template <typename Stencil>
void Hierarchy::Coarsen(Agenda& agenda, const Stencil& fine) {
  agenda.Add(0, [this, fine, &agenda](Stream& stream) -> absl::Status {
    constexpr bool kConstant = std::is_same_v<Stencil, ConstantStencil<float, Stencil::kRank>>;
    ASSIGN_OR_RETURN(memory_, stream.Allocate(BytesFor(geometry_, kConstant)));
    Carving carving(memory_);
    // Islands of high conductivity have little energy, and the levels must keep it. But if the only
    // island's level is free, solving for it would just magnify float32's rounding.
    const double least_energy = has_free_level_ && sealed_.empty() ? 3e-7 : 1e-12;
    AddLevels(stream.device(), agenda, fine, LayOutLevels(geometry_, kConstant, carving),
              least_energy, levels_);
    return absl::OkStatus();
  });
}

template void Hierarchy::Coarsen(Agenda&, const ConstantStencil<float, 2>&);
template void Hierarchy::Coarsen(Agenda&, const ConstantStencil<float, 3>&);
template void Hierarchy::Coarsen(Agenda&, const FaceStencil<float, 2>&);
template void Hierarchy::Coarsen(Agenda&, const FaceStencil<float, 3>&);

int64_t Hierarchy::BytesFor(const Geometry& geometry, bool constant) {
  return BytesTakenBy([&](Carving& carving) { LayOutLevels(geometry, constant, carving); });
}

void Hierarchy::FindSealedRegions(Agenda& agenda, const Ties& seals, double scale,
                                  const Regions<double>& singular) {
  has_free_level_ = !singular.empty();
  sealed_.Find(
      agenda, seals,
      [=](const RegionSums<float>& leaks) { return GatherLeaks{leaks, seals, scale}; }, &singular);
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
  size_t i = 0;
  for (; !levels[i]->RunTail(stream, systems, std::span(vectors_).subspan(i)); ++i) {
    if (i + 1 == levels.size()) {
      levels[i]->Solve(stream, systems, vectors_[i]);
      break;
    }
    levels[i]->Descend(stream, systems, vectors_[i], vectors_[i + 1].b);
  }
  while (i-- > 0) {
    levels[i]->Ascend(stream, systems, vectors_[i], vectors_[i + 1].x);
  }
  if (const Regions<float>& sealed = hierarchy_->sealed_; !sealed.empty()) {
    const LevelVectors& fine = vectors_[0];
    stream.Launch(
        SpreadQuotients<float>{sealed.Sum(stream, systems.count, fine.b, fine.spare), 1, fine.x});
  }
}

}  // namespace headrace::grid
