#include "kernels/solve/tolerance_task.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/solve/history.h"
#include "kernels/solve/vector_kernels.h"

namespace headrace {
namespace {

constexpr int64_t kMostSteps = 128;  // In a slice.
constexpr int64_t kFirstSteps = 6;

// In exact arithmetic a Krylov method would end within as many iterations as there are unknowns.
int64_t DefaultMaxIterations(Method method, int64_t unknowns) {
  constexpr int64_t kMost = 100'000;
  return method == Method::kGaussSeidel ? kMost : std::min(kMost, 1000 + 10 * unknowns);
}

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

// Whether all that stands against a system's iterate is the method's doubt.
bool IsOnlyDoubted(const SystemState& state) {
  return state.doubt > state.aim && state.residual <= state.aim;
}

absl::string_view Advice(const SolveReport& report, std::span<const SystemState> states,
                         Method asked) {
  const bool sweeping = asked == Method::kGaussSeidel;
  const bool lost = std::ranges::any_of(states, &SystemState::got_nowhere);
  if (report.outcome == Outcome::kDiverged && sweeping) return "try method auto or a lower omega";
  if (std::ranges::any_of(states, IsOnlyDoubted) && report.outcome != Outcome::kDiverged) {
    return "x has not settled where a low conductivity seals it off, so lower the contrast";
  }
  if (report.outcome == Outcome::kMaxIterations) {
    return sweeping || (lost && asked != Method::kAuto) ? "try method auto, raise max_iterations"
                                                        : "raise max_iterations or rtol";
  }
  if (report.outcome == Outcome::kStagnated && !lost) {
    return "it has stopped falling, so raise rtol";
  }
  return asked == Method::kAuto ? "A is singular or too ill-conditioned to iterate on, so check "
                                  "that b is in its range, try a direct solver"
                                : "try method auto";
}

absl::Status OutcomeStatus(const SolveReport& report, std::span<const SystemState> states,
                           Method asked) {
  if (report.outcome < Outcome::kMaxIterations) return absl::OkStatus();
  const absl::string_view reason = report.outcome == Outcome::kMaxIterations ? "max_iterations"
                                   : report.outcome == Outcome::kStagnated   ? "stagnated"
                                                                             : "diverged";
  return absl::FailedPreconditionError(absl::StrFormat(
      "no solution (%s): the relative residual is %.3g after %d iterations; %s, or set "
      "allow_unconverged to get the last iterate",
      reason, report.residual, report.iterations, Advice(report, states, asked)));
}

// How many more iterations a running system needs, if it goes on as it has so far.
double IterationsLeft(const SystemState& state) {
  const double gained = std::log(state.first_error / state.error);
  if (!(gained > 0)) return INFINITY;
  return static_cast<double>(state.iterations) * std::log(state.error / state.aim) / gained;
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
    if (!batch_.ready()) {
      RETURN_IF_ERROR(batch_.SetUp(stream, items));
      if (!batch_.ready()) return absl::OkStatus();
      RETURN_IF_ERROR(Start(stream, items));
    } else if (std::ranges::all_of(states_, &SystemState::finished)) {
      RETURN_IF_ERROR(FallBack(stream, items));
    }

    const int64_t count = batch_.systems().count;
    const Slice slice = {.rule = rule_,
                         .steps = StepsOfNextSlice(stream.device()),
                         .stride = iteration_->pace().stride,
                         .left = rule_.max_iterations - WorstOf(states_).iterations,
                         .log = log_.as<double>(),
                         .systems = count};
    iteration_->Advance(stream, slice);
    std::vector<double> log(slice.steps * count);
    stream.Download(log_.Slice(0, std::ssize(log) * 8), [&](const absl::Cord& bytes) {
      Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(log.data()));
    });
    ASSIGN_OR_RETURN(auto states, stream.Read<SystemState>(batch_.states(), count));
    Record(states, log);
    states_ = std::move(states);
    return Report(stream, items);
  }

 private:
  double* b() const { return b_.as<double>(); }
  double* x() const { return x_.as<double>(); }

  absl::Status Start(Stream& stream, std::span<Item> items) {
    const Operator& a = batch_.a();
    const SolveOptions& options = batch_.plan().options();
    const Systems systems = batch_.systems();
    const Extent extent = batch_.extent();
    ASSIGN_OR_RETURN(method_, a.ChooseMethod(options.method));
    ASSIGN_OR_RETURN(log_, stream.AllocatePacked(kMostSteps * systems.count * 8));
    if (log_.size() > Stream::kPackedBytes) stream.Zero(log_.data(), log_.size());
    ASSIGN_OR_RETURN(b_, batch_.AllocateVector(stream, DType::kFloat64));
    ASSIGN_OR_RETURN(x_, batch_.AllocateVector(stream, DType::kFloat64));
    ASSIGN_OR_RETURN(iteration_, a.NewIteration(stream, method_, options.relaxation,
                                                {systems, extent.columns, b(), x()}));
    rule_ = {.rtol = options.rtol.value_or(-1),
             .atol = options.atol,
             .max_iterations =
                 options.max_iterations.value_or(DefaultMaxIterations(method_, extent.columns)),
             .patience = iteration_->pace().patience};
    if (options.method == Method::kAuto && a.has_fallback()) {
      fallback_limit_ = options.max_iterations.value_or(2 * rule_.max_iterations);
    }
    states_.resize(systems.count);
    histories_.assign(items.size(), History(iteration_->pace().stride));

    RETURN_IF_ERROR(batch_.Load(stream, DType::kFloat64, b(), x()));
    RETURN_IF_ERROR(batch_.AddBoundaryTerms(stream, DType::kFloat64, b(), x()));
    batch_.Inspect(stream, DType::kFloat64, b(), x());
    stream.Launch(ScaleSystems{extent, systems, b(), x()});
    if (a.singular()) {
      RETURN_IF_ERROR(a.RemoveNullSpace(stream, systems, b(), /*counts=*/!options.project));
      // What rounding left.
      RETURN_IF_ERROR(a.RemoveNullSpace(stream, systems, b(), /*counts=*/false));
    }
    a.MeasureRightSide(stream, systems, b());
    stream.Launch(ClearTrivialSystems{extent, systems.states, x()});
    stream.Launch(SettleSystems{{.columns = systems.count}, systems, rule_});
    iteration_->Start(stream, {rule_});
    return absl::OkStatus();
  }

  bool AwaitsFallback(const SystemState& state) const {
    return RestartSystems::Restarts(state, fallback_limit_);
  }

  // Once the first method is through with all systems.
  absl::Status FallBack(Stream& stream, std::span<Item> items) {
    const Systems systems = batch_.systems();
    iteration_.reset();
    ASSIGN_OR_RETURN(iteration_,
                     batch_.a().NewFallback(stream, items[0].inputs,
                                            {systems, batch_.extent().columns, b(), x()}));
    rule_.max_iterations = std::exchange(fallback_limit_, 0);
    stream.Launch(RestartSystems{batch_.extent(), systems.states, rule_.max_iterations, x()});
    iteration_->Start(stream, {rule_});
    return absl::OkStatus();
  }

  // As many as fit a slice; but a launch past the end is not free, so no more than seem needed.
  int64_t StepsOfNextSlice(const Device& device) const {
    const Iteration::Pace pace = iteration_->pace();
    double steps = static_cast<double>(batch_.PassesPerSlice(device)) / pace.passes;
    if (!pace.stops_itself) {
      double needed = 0;
      for (const SystemState& state : states_) {
        if (state.finished()) continue;
        const auto stride = static_cast<double>(pace.stride);
        const double most = kFirstSteps + static_cast<double>(state.iterations) / stride;
        needed = std::max(needed, std::fmin(IterationsLeft(state) / stride, most));
      }
      steps = std::min(steps, std::ceil(needed));
    }
    return static_cast<int64_t>(std::clamp<double>(steps, 1, kMostSteps));
  }

  // Adds to the histories what each system logged on its way from `states_` to `states`.
  void Record(std::span<const SystemState> states, std::span<const double> log) {
    const int64_t stride = iteration_->pace().stride;
    for (size_t system = 0; system < states.size(); ++system) {
      History& history = histories_[system / batch_.plan().systems()];
      int64_t iterations = states_[system].iterations;
      if (iterations == 0) history.Add(0, states[system].first_residual);
      for (size_t at = system; (iterations += stride) <= states[system].iterations;
           at += states.size()) {
        history.Add(iterations, log[at]);
      }
    }
  }

  // Tells each item where it stands, and stores those that have finished.
  absl::Status Report(Stream& stream, std::span<Item> items) {
    std::vector<bool> finished(items.size());
    for (size_t i = 0; i < items.size(); ++i) {
      Item& item = items[i];
      if (item.done) continue;
      const std::span<const SystemState> own = batch_.OfItem<SystemState>(states_, i);
      SolveReport report = WorstOf(own);
      report.method = method_;
      if (std::ranges::any_of(own, [&](const auto& state) { return AwaitsFallback(state); })) {
        report.outcome = Outcome::kRunning;
      }
      item.status = FaultStatus(own);
      item.done = !item.status.ok() || report.outcome != Outcome::kRunning;
      if (item.done) std::move(histories_[i]).MoveInto(report);
      if (!item.plan_as<SolvePlan>().options().allow_unconverged) {
        item.status.Update(OutcomeStatus(report, own, batch_.plan().options().method));
      }
      finished[i] = item.done && item.status.ok();
      item.report = std::move(report);
    }
    if (std::ranges::count(finished, true) == 0) return absl::OkStatus();
    return Store(
        stream, [&](size_t i) { return finished[i]; }, std::ranges::all_of(items, &Item::done));
  }

  absl::Status Store(Stream& stream, const std::function<bool(size_t)>& wanted, bool last) {
    Buffer solution = x_;
    if (batch_.a().singular()) {
      if (!last) {  // Other items' iterates must not move.
        ASSIGN_OR_RETURN(solution, batch_.AllocateVector(stream, DType::kFloat64));
        stream.Copy(x(), solution.data(), x_.size());
      }
      RETURN_IF_ERROR(batch_.a().RemoveNullSpace(stream, batch_.systems(), solution.as<double>(),
                                                 /*counts=*/false));
    }
    RETURN_IF_ERROR(
        batch_.Store(stream, DType::kFloat64, solution.data(), /*scaled=*/true, wanted));
    batch_.FailFaultyItems(stream);
    return batch_.RestoreHeldCells(stream, wanted);
  }

  SystemBatch batch_;
  Method method_ = Method::kAuto;
  StoppingRule rule_ = {};
  int64_t fallback_limit_ = 0;  // The fallback's max_iterations, while that is still to come.
  Buffer b_;
  Buffer x_;
  Buffer log_;
  std::unique_ptr<Iteration> iteration_;
  std::vector<SystemState> states_;  // As of the last slice.
  std::vector<History> histories_;
};

}  // namespace

std::unique_ptr<Task> NewToleranceTask() { return std::make_unique<ToleranceTask>(); }

}  // namespace headrace
