#include "kernels/gather/plan.h"

#include "absl/container/flat_hash_set.h"
#include "kernels/core/scalar.h"
#include "kernels/gather/lowering.h"
#include "kernels/gather/scalar_operations.h"

namespace headrace {
namespace gather {
namespace {

std::string KeyOf(const Expression& expression) {
  static_assert(std::has_unique_object_representations_v<Instruction>);
  std::string key = MakeKey("gather", expression.result, expression.row_words);
  key.append(reinterpret_cast<const char*>(expression.code.data()),
             std::span(expression.code).size_bytes());
  return key;
}

class GatherPlan : public Plan {
 public:
  GatherPlan(Lowered lowered, const TensorType& result)
      : Plan({.outputs = {result},
              .key = KeyOf(lowered.expression),
              .work = static_cast<double>(result.elements()) *
                      static_cast<double>(lowered.expression.code.size())}),
        expression_(std::make_shared<Expression>(std::move(lowered.expression))),
        row_(std::move(lowered.row)),
        sites_(std::move(lowered.sites)) {}

  void Prepare(Device& device, absl::AnyInvocable<void(absl::Status)> done) override {
    auto* compiler = device.registry().Find<Compiler>();
    if (compiler == nullptr) return done(absl::OkStatus());
    compiler->Compile(summary().key, expression_,
                      [this, done = std::move(done)](auto compiled) mutable {
                        if (compiled.ok()) compiled_ = *compiled;
                        done(compiled.status());
                      });
  }

  std::unique_ptr<Task> NewTask() const override;

  GatherKernel Kernel() const { return {.expression = expression_, .compiled = compiled_.get()}; }

  void AppendRow(const Item& item, const Buffer& bad_index, std::vector<uint64_t>& rows) const {
    const auto address = [](const Buffer& b) { return reinterpret_cast<uint64_t>(b.data()); };
    const auto row = rows.insert(rows.end(), row_.begin(), row_.end());
    row[kBadIndexWord] = address(bad_index);
    row[kOutputWord] = address(item.outputs[0]);
    std::ranges::transform(item.inputs, row + kFirstInputWord, address);
  }

  absl::Status Explain(const BadIndex& bad) const {
    if (!bad.found()) return absl::OkStatus();
    const IndexSite& site = sites_[bad.site()];
    Shape position(site.index.rank());
    int64_t rest = bad.position();
    for (int axis = site.index.rank() - 1; axis >= 0; --axis) {
      position[axis] = rest % site.index.shape()[axis];
      rest /= site.index.shape()[axis];
    }
    return absl::OutOfRangeError(absl::StrCat(
        "index ",
        site.index.dtype() == DType::kUint64 ? absl::StrCat(bad.value())
                                             : absl::StrCat(static_cast<int64_t>(bad.value())),
        " at position ", position.size() > 1 ? ToString(position) : absl::StrCat(bad.position()),
        " is out of range for axis ", site.axis, " of ", site.array, "; expected ", -site.size,
        " to ", site.size - 1));
  }

 private:
  const std::shared_ptr<const Expression> expression_;
  const std::vector<uint64_t> row_;
  const std::vector<IndexSite> sites_;
  Compiler::Compiled compiled_;
};

class GatherTask : public Task {
 public:
  absl::Status Advance(Stream& stream, std::span<Item> items) override {
    GatherKernel kernel = items[0].plan_as<GatherPlan>().Kernel();
    std::vector<uint64_t> rows;
    for (Item& item : items) {
      if (std::exchange(item.done, true) || item.outputs[0].size() == 0) continue;
      ASSIGN_OR_RETURN(Buffer bad_index, stream.AllocatePacked(sizeof(BadIndex)));
      item.plan_as<GatherPlan>().AppendRow(item, bad_index, rows);
      ++kernel.items;
      kernel.longest = std::max(kernel.longest, item.plan->summary().outputs[0].elements());
      stream.Download(std::move(bad_index), [&item](const absl::Cord& bytes) {
        BadIndex bad = {};
        Stream::CopyCord(bytes, reinterpret_cast<std::byte*>(&bad));
        item.status = item.plan_as<GatherPlan>().Explain(bad);
      });
    }
    if (rows.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(kernel.rows, stream.UploadTable<uint64_t>(rows));
    stream.Launch(kernel);
    return absl::OkStatus();
  }
};

std::unique_ptr<Task> GatherPlan::NewTask() const { return std::make_unique<GatherTask>(); }

}  // namespace
}  // namespace gather

absl::StatusOr<std::unique_ptr<Plan>> PlanGather(const gather::Request& request) {
  absl::flat_hash_set<absl::string_view> names;
  int inputs = 0;
  for (const gather::Argument& argument : request.arguments) {
    if (!names.insert(argument.name).second) {
      return Invalid("arguments: ", Quoted(argument.name), " is given twice");
    }
    if (std::holds_alternative<TensorType>(argument.value)) ++inputs;
  }
  ASSIGN_OR_RETURN(const std::vector<gather::Node> graph, gather::BuildGraph(request));
  ASSIGN_OR_RETURN(gather::Lowered lowered, gather::Lower(graph, inputs, request.mode));
  return std::make_unique<gather::GatherPlan>(std::move(lowered), graph.back().type);
}

}  // namespace headrace
