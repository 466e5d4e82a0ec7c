#include "kernels/solve/system_batch.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "kernels/core/dispatch.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace {
namespace {

bool Never(size_t /*item*/) { return false; }

// Null until `builder` is through.
absl::StatusOr<std::shared_ptr<const Operator>> FindOrBuild(Stream& stream, const Item& item,
                                                            Builder& builder) {
  using Variants = std::array<std::shared_ptr<const Operator>, OperatorPlan::kVariants>;
  const auto& plan = item.plan_as<SolvePlan>();
  SetupCache* const cache = plan.arguments().a.cache.get();
  const auto build = [&] {
    if (builder == nullptr) builder = plan.a().NewBuilder(plan.use());
    return builder(stream, item.inputs);
  };
  if (cache == nullptr) return build();

  const int variant = plan.a().NeedsFor(plan.use()).variant;
  Variants variants;
  if (const auto held = cache->Find<Variants>(stream.device())) {
    // Sharing the whole entry tells the cache that it is in use.
    if (const Operator* a = (*held)[variant].get()) return std::shared_ptr<const Operator>(held, a);
    variants = *held;
  }
  ASSIGN_OR_RETURN(variants[variant], build());
  if (variants[variant] == nullptr) return nullptr;
  RETURN_IF_ERROR(stream.Wait());
  int64_t bytes = 0;
  for (const auto& a : variants) bytes += a == nullptr ? 0 : a->bytes();
  cache->Keep(stream.device(), std::make_shared<Variants>(variants), bytes);
  return variants[variant];
}

}  // namespace

absl::Status SystemBatch::SetUp(Stream& stream, std::span<Item> items) {
  items_ = items;
  count_ = std::ssize(items) * plan().systems();
  ASSIGN_OR_RETURN(a_, FindOrBuild(stream, items[0], builder_));
  if (!ready()) return absl::OkStatus();
  builder_ = nullptr;
  ASSIGN_OR_RETURN(states_, stream.AllocatePacked(count_ * int64_t{sizeof(SystemState)}));
  if (states_.size() > Stream::kPackedBytes) stream.Zero(states_.data(), states_.size());
  return absl::OkStatus();
}

int64_t SystemBatch::PassesPerSlice(const Device& device) const {
  // Launches take time too, and so do stages.
  const int64_t most = std::clamp<int64_t>(8192 / a_->stages(), 1, 480);
  const double work = plan().a().summary().pass_work * static_cast<double>(count_);
  const double passes = static_cast<double>(device.description().slice_work) / work;
  return static_cast<int64_t>(std::clamp<double>(passes, 1, static_cast<double>(most)));
}

absl::StatusOr<Buffer> SystemBatch::AllocateVector(Stream& stream, DType dtype) const {
  return stream.AllocatePacked(count_ * plan().unknowns() * SizeOf(dtype));
}

bool SystemBatch::HasBoundaryTerms() const {
  for (const Item& item : items_) {
    for (const auto& pair : item.plan_as<SolvePlan>().wall_values()) {
      if (!std::ranges::all_of(pair, &Field::IsZero)) return true;
    }
  }
  return a_->holds_cells();
}

absl::StatusOr<SystemSources> SystemBatch::UploadSources(
    Stream& stream, const std::function<bool(size_t)>& stored) const {
  std::vector<SystemSource> sources;
  for (const Item& item : items_) {
    const SolveArguments& arguments = item.plan_as<SolvePlan>().arguments();
    const auto& x0 = arguments.x0.array;
    SystemSource source = {
        .b = arguments.b.View(item.inputs),
        .x0 = arguments.x0.View(item.inputs),
        .x0_stride = x0.has_value() && x0->elements() > plan().unknowns() ? plan().unknowns() : 0,
        .x = stored(sources.size()) ? item.outputs[0].data() : nullptr};
    for (int wall = 0; wall < 6; ++wall) {
      source.walls[wall / 2][wall % 2] =
          item.plan_as<SolvePlan>().wall_values()[wall / 2][wall % 2].View(item.inputs);
    }
    sources.push_back(source);
  }
  ASSIGN_OR_RETURN(const SystemSource* table, stream.UploadTable<SystemSource>(sources));
  return SystemSources{table, plan().systems()};
}

absl::Status SystemBatch::Load(Stream& stream, DType dtype, void* b, void* x) const {
  if (b == nullptr && x == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const SystemSources sources, UploadSources(stream, Never));
  WithRealType(dtype, [&]<typename T>(T) {
    stream.Launch(
        LoadSystems<T>{extent(), sources, a_->order(), static_cast<T*>(b), static_cast<T*>(x)});
  });
  return absl::OkStatus();
}

absl::Status SystemBatch::AddBoundaryTerms(Stream& stream, DType dtype, void* b, void* x) const {
  if (!HasBoundaryTerms()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const SystemSources sources, UploadSources(stream, Never));
  a_->AddBoundaryTerms(stream, systems(), sources, dtype, b, x);
  return absl::OkStatus();
}

void SystemBatch::Inspect(Stream& stream, DType dtype, const void* b, const void* x) const {
  WithRealType(dtype, [&]<typename T>(T) {
    stream.Launch(InspectSystems<T>{extent(), systems().states, static_cast<const T*>(b),
                                    static_cast<const T*>(x)});
  });
}

absl::Status SystemBatch::Store(Stream& stream, DType dtype, const void* x, bool scaled,
                                const std::function<bool(size_t)>& wanted) const {
  ASSIGN_OR_RETURN(const SystemSources sources, UploadSources(stream, wanted));
  SystemState* states = scaled ? systems().states : nullptr;
  if (dtype == DType::kFloat32) {
    stream.Launch(StoreSystems<float, float>{extent(), sources, a_->order(), states,
                                             static_cast<const float*>(x)});
    return absl::OkStatus();
  }
  WithRealType(plan().dtype(), [&]<typename To>(To) {
    stream.Launch(StoreSystems<double, To>{extent(), sources, a_->order(), states,
                                           static_cast<const double*>(x)});
  });
  return absl::OkStatus();
}

absl::Status SystemBatch::RestoreHeldCells(Stream& stream,
                                           const std::function<bool(size_t)>& wanted) const {
  if (!a_->holds_cells()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const SystemSources sources, UploadSources(stream, wanted));
  a_->RestoreHeldCells(stream, systems(), sources, plan().dtype());
  return absl::OkStatus();
}

void SystemBatch::FailFaultyItems(Stream& stream) const {
  stream.Download(states_, [this](const absl::Cord& bytes) {
    std::vector<SystemState> states(count_);
    Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(states.data()));
    for (size_t i = 0; i < items_.size(); ++i) {
      items_[i].status.Update(FaultStatus(OfItem<SystemState>(states, i)));
      items_[i].done |= !items_[i].status.ok();
    }
  });
}

absl::Status FaultStatus(std::span<const SystemState> states) {
  const auto faulty = std::ranges::find_if(
      states, [](const SystemState& state) { return state.fault != SystemState::Fault::kNone; });
  if (faulty == states.end()) return absl::OkStatus();
  absl::Status status;
  if (faulty->fault == SystemState::Fault::kIncompatible) {
    status = absl::FailedPreconditionError(absl::StrFormat(
        "no solution: nothing anchors the region, so b must sum to 0 over it, but its mean leaves "
        "a relative residual of %.3g; correct b, or set project to remove the mean",
        faulty->residual));
  } else if (faulty->fault == SystemState::Fault::kOverflow) {
    status = absl::FailedPreconditionError(
        "no solution: x is too large for b's dtype; scale b down, or make it float64");
  } else {
    status =
        Invalid(faulty->fault == SystemState::Fault::kNonFiniteB ? "b or a boundary value" : "x0",
                " holds a NaN or an infinity; expected finite numbers");
  }
  if (states.size() == 1) return status;
  return Within(absl::StrCat("system ", faulty - states.begin()), status);
}

}  // namespace headrace
