#include "kernels/solve/tolerance_task.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_format.h"
#include "kernels/solve/history.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace {
namespace {

constexpr int64_t kDefaultMaxIterations = 100'000;
constexpr int64_t kMostChecksPerSlice = 64;

// On a large system a check costs as much as several sweeps, so it comes after every few.
int64_t SweepsPerCheck(int64_t unknowns) { return unknowns <= 1 << 16 ? 1 : 8; }

SolveReport WorstOf(std::span<const SystemState> states) {
  SolveReport report = {.outcome = Outcome::kConverged};
  for (const SystemState& state : states) {
    report.outcome = std::max(report.outcome, state.outcome);
    report.iterations = std::max(report.iterations, state.iterations);
    if (!(state.residual <= report.residual)) report.residual = state.residual;
  }
  if (!std::ranges::all_of(states, &SystemState::finished)) report.outcome = Outcome::kRunning;
  return report;
}

absl::Status OutcomeStatus(const SolveReport& report) {
  const auto failure = [&](absl::string_view reason, absl::string_view advice) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "no solution (%s): the relative residual is %.3g after %d iterations; %s, or set "
        "allow_unconverged to get the last iterate",
        reason, report.residual, report.iterations, advice));
  };
  switch (report.outcome) {
    case Outcome::kMaxIterations: return failure("max_iterations", "raise max_iterations or omega");
    case Outcome::kStagnated: return failure("stagnated", "rounding allows no less, so raise rtol");
    case Outcome::kDiverged: return failure("diverged", "lower omega");
    default: return absl::OkStatus();
  }
}

class ToleranceTask : public Task {
 public:
  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    if (items[0].outputs[0].size() == 0) {
      for (Item& item : items) {
        item.done = true;
        item.report = SolveReport{.outcome = Outcome::kConverged, .history = {0}};
      }
      return absl::OkStatus();
    }
    if (!batch_.has_value()) RETURN_IF_ERROR(Start(stream, items));

    // Slices start short, so that an easy solve does not pay for launches that it never needed.
    const int64_t checks = std::clamp<int64_t>(
        std::min(batch_->PassesPerSlice(stream.device()) / stride_, checks_ + 8), 1,
        kMostChecksPerSlice);
    const int64_t count = batch_->systems().count;
    for (int64_t i = 0; i < checks; ++i) Iterate(stream, log_.as<double>() + i * count);
    std::vector<double> log(checks * count);
    stream.Download(log_.Slice(0, checks * count * 8), [&](const absl::Cord& bytes) {
      Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(log.data()));
    });
    ASSIGN_OR_RETURN(const auto states, stream.Read<SystemState>(batch_->states(), count));
    return Report(stream, items, states, log);
  }

 private:
  double* b() const { return b_.as<double>(); }
  double* x() const { return x_.as<double>(); }

  absl::Status Start(Stream& stream, std::span<Item> items) {
    ASSIGN_OR_RETURN(batch_, SystemBatch::Make(stream, items));
    const SolveOptions& options = batch_->plan().options();
    const Systems systems = batch_->systems();
    const Extent extent = batch_->extent();
    rule_ = {.rtol = options.rtol.value_or(-1),
             .atol = options.atol,
             .max_iterations = options.max_iterations.value_or(kDefaultMaxIterations)};
    stride_ = SweepsPerCheck(extent.columns);
    histories_.assign(items.size(), History(stride_));
    for (Buffer* vector : {&b_, &x_, &spare_}) {
      ASSIGN_OR_RETURN(*vector, batch_->AllocateVector(stream, DType::kFloat64));
    }
    ASSIGN_OR_RETURN(log_, stream.AllocatePacked(kMostChecksPerSlice * systems.count * 8));
    stream.Zero(log_.data(), log_.size());

    RETURN_IF_ERROR(batch_->Load(stream, DType::kFloat64, b(), x()));
    batch_->Inspect(stream, DType::kFloat64, b(), x());
    stream.Launch(ScaleSystems{extent, systems, b(), x()});
    if (batch_->a().singular()) {
      RemoveMean(stream, b(), /*counts=*/!options.project);
      RemoveMean(stream, b(), /*counts=*/false);  // What rounding left of it.
    }
    batch_->a().MeasureRightSide(stream, systems, b());
    stream.Launch(ClearTrivialSystems{extent, systems.states, x()});
    stream.Launch(SettleSystems{{.columns = systems.count}, systems, rule_});
    return absl::OkStatus();
  }

  void RemoveMean(Stream& stream, double* v, bool counts) const {
    stream.Launch(MeasureMean{batch_->extent(), batch_->systems().states, v, counts});
    stream.Launch(SubtractMean{batch_->extent(), batch_->systems().states, v});
  }

  // Sweeps up to the next check, and makes it.
  void Iterate(Stream& stream, double* log) {
    const int64_t iterations = std::min(checks_++ * stride_, rule_.max_iterations);
    if (const int64_t sweeps = iterations - std::exchange(iterations_, iterations); sweeps > 0) {
      batch_->a().Sweep(stream, batch_->systems(), batch_->plan().options().relaxation, sweeps,
                        {DType::kFloat64, b(), x(), x(), spare_.data()});
    }
    batch_->a().JudgeResidual(stream, batch_->systems(), b(), x(), {rule_, iterations, log});
  }

  // Tells each item where it stands, and stores those that have finished.
  absl::Status Report(Stream& stream, std::span<Item> items, std::span<const SystemState> states,
                      std::span<const double> log) {
    std::vector<bool> finished(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      Item& item = items[i];
      if (item.done) continue;
      const std::span<const SystemState> own = batch_->OfItem(states, i);
      Record(i, own, log);
      SolveReport report = WorstOf(own);
      item.status = FaultStatus(own);
      item.done = !item.status.ok() || report.outcome != Outcome::kRunning;
      if (item.done) std::move(histories_[i]).MoveInto(report);
      if (!item.plan_as<SolvePlan>().options().allow_unconverged) {
        item.status.Update(OutcomeStatus(report));
      }
      finished[i] = item.done && item.status.ok();
      item.report = std::move(report);
    }
    if (std::ranges::count(finished, true) == 0) return absl::OkStatus();
    double* solution = x();
    if (batch_->a().singular()) {  // On a copy, since other items' iterates must not move.
      solution = spare_.as<double>();
      stream.Copy(x(), solution, x_.size());
      RemoveMean(stream, solution, /*counts=*/false);
    }
    return batch_->Store(stream, DType::kFloat64, solution, /*scaled=*/true,
                         [&](size_t i) { return finished[i]; });
  }

  // Adds the slice's checks to an item's history. A finished system counts with its last residual.
  void Record(size_t item, std::span<const SystemState> own, std::span<const double> log) {
    const int64_t count = batch_->systems().count;
    const int64_t checks = std::ssize(log) / count;
    for (int64_t check = 0; check < checks; ++check) {
      const int64_t iterations = (checks_ - checks + check) * stride_;
      const std::span<const double> logged = batch_->OfItem(log.subspan(check * count), item);
      double worst = 0;
      for (size_t s = 0; s < own.size(); ++s) {
        worst = std::max(worst, iterations < own[s].iterations ? logged[s] : own[s].residual);
      }
      histories_[item].Add(iterations, worst);
    }
  }

  std::optional<SystemBatch> batch_;
  StoppingRule rule_ = {};
  int64_t stride_ = 1;
  Buffer b_;
  Buffer x_;
  Buffer spare_;
  Buffer log_;
  int64_t checks_ = 0;
  int64_t iterations_ = 0;
  std::vector<History> histories_;
};

}  // namespace

std::unique_ptr<Task> NewToleranceTask() { return std::make_unique<ToleranceTask>(); }

}  // namespace headrace
