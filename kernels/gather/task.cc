#include "kernels/gather/task.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace headrace::gather {
namespace {

const Recipe& RecipeOf(const Item& item) { return item.plan_as<GatherPlan>().recipe(); }

// Takes all items through the stages together: each stage's levels from 1 up, and then its results.
// A launch that would outlast a slice is cut into pieces, each with a share of every item's units.
class GatherTask : public Task {
 public:
  GatherTask(std::shared_ptr<const Program> program, Compiler::Compiled compiled)
      : program_(std::move(program)), compiled_(std::move(compiled)) {}

  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    if (memory_.empty()) RETURN_IF_ERROR(Start(stream, items));
    // The tables all go ahead of the first launch, and so in one copy with the inputs.
    absl::InlinedVector<GatherKernel, 2> launches;
    for (double budget = slice_work_; !passes_.empty();) {
      Pass& pass = passes_.back();
      budget -= pass.piece_work;
      if (budget < 0 && !launches.empty()) break;
      ASSIGN_OR_RETURN(GatherKernel launch, NextPiece(stream, items, pass));
      if (launch.items > 0) launches.push_back(std::move(launch));
      if (++pass.piece == pass.pieces) passes_.pop_back();
    }
    for (const GatherKernel& launch : launches) stream.Launch(launch);
    if (passes_.empty()) Finish(stream, items);
    return absl::OkStatus();
  }

 private:
  struct Memory {
    Buffer failure;
    Buffer workspace;
  };

  struct Pass {
    int stage;
    int level;
    int64_t pieces;
    double piece_work;
    int64_t piece = 0;
  };

  absl::Status Start(Stream& stream, std::span<Item> items) {
    // The failure records come first, so that they lie by the outputs and share their download.
    memory_.resize(items.size());
    for (Memory& memory : memory_) {
      ASSIGN_OR_RETURN(memory.failure, stream.AllocatePacked(sizeof(FailureRecord)));
    }
    for (size_t i = 0; i < items.size(); ++i) {
      if (const int64_t bytes = RecipeOf(items[i]).held_bytes; bytes > 0) {
        ASSIGN_OR_RETURN(memory_[i].workspace, stream.AllocatePacked(bytes));
      }
    }
    slice_work_ = static_cast<double>(stream.device().description().slice_work);
    for (int stage = static_cast<int>(program_->size()) - 1; stage >= 0; --stage) {
      int levels = 0;
      for (const Item& item : items) {
        levels = std::max(levels, RecipeOf(item).program[stage].job.levels);
      }
      AddPass(items, stage, 0);
      for (int level = levels; level > 0; --level) AddPass(items, stage, level);
    }
    return absl::OkStatus();
  }

  void AddPass(std::span<const Item> items, int stage, int level) {
    double work = 0;
    for (const Item& item : items) work += Work(RecipeOf(item).program[stage], level);
    const double pieces = std::floor(work / slice_work_) + 1;
    passes_.push_back({stage, level, static_cast<int64_t>(pieces), work / pieces});
  }

  absl::StatusOr<GatherKernel> NextPiece(Stream& stream, std::span<const Item> items,
                                         const Pass& pass) const {
    GatherKernel launch = {.program = program_, .compiled = compiled_.get(), .stage = pass.stage};
    std::vector<std::byte> rows;
    rows.reserve(items.size() * (*program_)[pass.stage].row_bytes());
    for (size_t i = 0; i < items.size(); ++i) {
      const Stage& stage = RecipeOf(items[i]).program[pass.stage];
      Job job = stage.job;
      if (items[i].done || pass.level > job.levels) continue;
      const int64_t units = job.Units(pass.level);
      const int64_t share = CeilDiv(units, pass.pieces);
      job.level = pass.level;
      job.first = share * pass.piece;
      job.last = std::min<Int64>(job.first + share, units);
      if (job.first >= job.last) continue;
      AppendRow(stage, job, items[i], memory_[i], rows);
      ++launch.items;
      launch.threads = std::max<int64_t>(launch.threads, (job.last - job.first) << job.team_shift);
    }
    if (rows.empty()) return launch;
    ASSIGN_OR_RETURN(launch.rows, stream.UploadTable<std::byte>(rows));
    return launch;
  }

  static void AppendRow(const Stage& stage, Job job, const Item& item, const Memory& memory,
                        std::vector<std::byte>& rows) {
    const auto address_of = [&](const Place& place) {
      if (place.kind == Place::Kind::kWorkspace) return memory.workspace.data() + place.at;
      return (place.kind == Place::Kind::kInput ? item.inputs[place.at] : item.outputs[place.at])
          .data();
    };
    job.failure = memory.failure.as<FailureRecord>();
    if (stage.offsets.has_value()) job.offsets = address_of(*stage.offsets);
    if (stage.partials.has_value()) job.partials = address_of(*stage.partials);

    std::byte* const row = &*rows.insert(rows.end(), stage.row_bytes(), std::byte{});
    std::memcpy(row, &job, sizeof(job));
    std::ranges::copy(std::as_bytes(std::span(stage.words)), row + sizeof(job));
    for (const auto& [word, place] : stage.addresses) {
      const auto address = reinterpret_cast<uint64_t>(address_of(place));
      std::memcpy(row + sizeof(job) + word * sizeof(address), &address, sizeof(address));
    }
  }

  void Finish(Stream& stream, std::span<Item> items) const {
    for (size_t i = 0; i < items.size(); ++i) {
      Item& item = items[i];
      if (std::exchange(item.done, true) || RecipeOf(item).checks.empty()) continue;
      stream.Download(memory_[i].failure, [&item](const absl::Cord& bytes) {
        FailureRecord record = {};
        Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(&record));
        item.status = RecipeOf(item).Explain(record.first());
      });
    }
  }

  const std::shared_ptr<const Program> program_;
  const Compiler::Compiled compiled_;
  double slice_work_ = 0;
  std::vector<Memory> memory_;           // For each item.
  absl::InlinedVector<Pass, 2> passes_;  // Those that are left, last first.
};

}  // namespace

void GatherPlan::Prepare(Device& device, Requester requester,
                         absl::AnyInvocable<void(absl::Status)> done) {
  auto* compiler = device.registry().Find<Compiler>();
  if (compiler == nullptr) return done(absl::OkStatus());
  compiler->Compile(recipe_->code_key, program(), requester,
                    [this, done = std::move(done)](auto compiled) mutable {
                      if (compiled.ok()) compiled_ = *compiled;
                      done(compiled.status());
                    });
}

std::unique_ptr<Task> GatherPlan::NewTask() const {
  return std::make_unique<GatherTask>(program(), compiled_);
}

}  // namespace headrace::gather
