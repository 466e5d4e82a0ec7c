#include "kernels/solve/sweep_task.h"

#include <limits>

namespace headrace {
namespace {

// Back ends do several sweeps of a grid in one pass over memory; a slice holds whole pairs of such
// passes.
constexpr int64_t kSweepsPerPass = 4;
constexpr int64_t kSweepGranule = 24;

class SweepTask : public Task {
 public:
  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    const SolvePlan& plan = items[0].plan_as<SolvePlan>();
    const int64_t sweeps = plan.options().sweeps.value_or(0);
    if (items[0].outputs[0].size() == 0) {
      done_ = sweeps;
    } else {
      if (!batch_.ready()) {
        RETURN_IF_ERROR(batch_.SetUp(stream, items));
        if (!batch_.ready()) return absl::OkStatus();
        RETURN_IF_ERROR(Start(stream, items));
      }
      RETURN_IF_ERROR(SweepSlice(stream, items, sweeps));
    }
    for (Item& item : items) {
      if (item.done) continue;
      item.done = done_ == sweeps;
      item.report = SolveReport{.outcome = item.done ? Outcome::kSweeps : Outcome::kRunning,
                                .iterations = done_,
                                .residual = std::numeric_limits<double>::quiet_NaN()};
    }
    return absl::OkStatus();
  }

 private:
  // A lone item is swept straight from its inputs to its output, where they are what is needed.
  absl::Status Start(Stream& stream, std::span<Item> items) {
    const SolvePlan& plan = batch_.plan();
    const Field& b = plan.arguments().b;
    const Field& x0 = plan.arguments().x0;
    const DType dtype = plan.dtype();
    RETURN_IF_ERROR(batch_.a().ChooseMethod(Method::kGaussSeidel).status());
    RETURN_IF_ERROR(batch_.a().CheckRange(dtype, /*sweeping=*/true));
    const bool in_place = batch_.WorksInPlace();
    const bool as_given = in_place && !batch_.HasBoundaryTerms();
    const bool b_as_given = as_given && b.array.has_value();
    const bool x0_as_given = as_given && x0.array == plan.summary().outputs[0];

    ASSIGN_OR_RETURN(b_,
                     b_as_given ? items[0].inputs[b.input] : batch_.AllocateVector(stream, dtype));
    ASSIGN_OR_RETURN(x_, in_place ? items[0].outputs[0] : batch_.AllocateVector(stream, dtype));
    ASSIGN_OR_RETURN(spare_, batch_.AllocateVector(stream, dtype));
    iterate_ = x0_as_given ? items[0].inputs[x0.input].data() : x_.data();
    RETURN_IF_ERROR(batch_.Load(stream, dtype, b_as_given ? nullptr : b_.data(),
                                x0_as_given ? nullptr : x_.data()));
    RETURN_IF_ERROR(batch_.AddBoundaryTerms(stream, dtype, b_.data(), x_.data()));
    batch_.Inspect(stream, dtype, b_.data(), iterate_);
    batch_.FailFaultyItems(stream);
    return absl::OkStatus();
  }

  absl::Status SweepSlice(Stream& stream, std::span<Item> items, int64_t sweeps) {
    const SolvePlan& plan = batch_.plan();
    const int64_t passes = batch_.PassesPerSlice(stream.device());
    // A matrix takes a whole pass for each sweep, which matters once that fills a slice.
    const bool is_matrix = plan.a().summary().shape.size() == 1;
    int64_t slice = is_matrix && passes == 1 ? 1 : kSweepsPerPass * passes;
    if (slice > kSweepGranule) slice -= slice % kSweepGranule;
    const int64_t count = std::min(slice, sweeps - done_);
    if (count > 0) {
      batch_.a().Sweep(stream, batch_.systems(), plan.options().relaxation, count,
                       {plan.dtype(), b_.data(), iterate_, x_.data(), spare_.data()});
    } else if (iterate_ != x_.data()) {
      stream.Copy(iterate_, x_.data(), x_.size());
    }
    iterate_ = x_.data();
    done_ += count;
    if (done_ < sweeps) return absl::OkStatus();
    const auto wanted = [&](size_t i) { return !items[i].done; };
    if (!batch_.WorksInPlace()) {
      RETURN_IF_ERROR(batch_.Store(stream, plan.dtype(), x_.data(), /*scaled=*/false, wanted));
    }
    return batch_.RestoreHeldCells(stream, wanted);
  }

  SystemBatch batch_;
  Buffer b_;
  Buffer x_;
  Buffer spare_;
  const void* iterate_ = nullptr;
  int64_t done_ = 0;
};

}  // namespace

std::unique_ptr<Task> NewSweepTask() { return std::make_unique<SweepTask>(); }

}  // namespace headrace
