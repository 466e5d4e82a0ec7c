#include "kernels/gather/plan.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "kernels/gather/task.h"

namespace headrace {
namespace gather {
namespace {

// Spares a repeated request its parsing and lowering. Starts afresh when it is full.
class RecipeCache {
 public:
  absl::StatusOr<std::shared_ptr<const Recipe>> Get(const Request& request) {
    size_t text_bytes = request.expression.size();
    for (const Argument& argument : request.arguments) text_bytes += argument.name.size() + 1;
    if (text_bytes > kLongestText) return MakeRecipe(request);

    Describe(request);
    if (const auto found = recipes_.find(key_); found != recipes_.end()) return found->second;
    ASSIGN_OR_RETURN(std::shared_ptr<const Recipe> recipe, MakeRecipe(request));
    const size_t bytes = recipe->summary.plan_bytes + key_.size();
    bytes_ += bytes;
    if (bytes_ > kMaxBytes) {
      recipes_.clear();
      bytes_ = bytes;
    }
    return recipes_[key_] = std::move(recipe);
  }

 private:
  static constexpr size_t kLongestText = 8 << 10;
  static constexpr size_t kMaxBytes = 2 << 20;

  template <typename... Parts>
  void Append(const Parts&... parts) {
    std::array<char, (sizeof(Parts) + ...)> bytes;
    char* next = bytes.data();
    ((next = std::copy_n(reinterpret_cast<const char*>(&parts), sizeof(parts), next)), ...);
    key_.append(bytes.data(), bytes.size());
  }

  void AppendText(absl::string_view text) {
    Append(text.size());
    key_.append(text.data(), text.size());
  }

  void AppendNumber(const Number& number) {
    std::visit([&](auto value) { Append(number.index(), value); }, number);
  }

  void Describe(const Request& request) {
    key_.clear();
    Append(request.mode, request.thresholds);
    AppendText(request.expression);
    AppendNumber(request.fill);
    for (const Argument& argument : request.arguments) {
      AppendText(argument.name);
      const auto* type = std::get_if<TensorType>(&argument.value);
      if (type == nullptr) {
        Append(DType{});
        AppendNumber(std::get<Number>(argument.value));
        continue;
      }
      const Shape& shape = type->shape();
      Append(type->dtype(), static_cast<uint8_t>(shape.size()), argument.integer.has_value());
      if (argument.integer.has_value()) Append(*argument.integer);
      key_.append(reinterpret_cast<const char*>(shape.data()), std::span(shape).size_bytes());
    }
  }

  std::string key_;
  size_t bytes_ = 0;
  absl::flat_hash_map<std::string, std::shared_ptr<const Recipe>> recipes_;
};

}  // namespace
}  // namespace gather

absl::StatusOr<std::unique_ptr<Plan>> PlanGather(const gather::Request& request) {
  thread_local gather::RecipeCache cache;  // One for each thread needs no lock.
  ASSIGN_OR_RETURN(auto recipe, cache.Get(request));
  return std::make_unique<gather::GatherPlan>(std::move(recipe));
}

}  // namespace headrace
