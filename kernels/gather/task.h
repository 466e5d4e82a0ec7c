// Running recipes that share their code.
#pragma once

#include "kernels/gather/recipe.h"

namespace headrace::gather {

class GatherPlan : public Plan {
 public:
  explicit GatherPlan(std::shared_ptr<const Recipe> recipe)
      : Plan(recipe->summary), recipe_(std::move(recipe)) {}

  void Prepare(Device& device, Requester requester,
               absl::AnyInvocable<void(absl::Status)> done) override;
  std::unique_ptr<Task> NewTask() const override;

  const Recipe& recipe() const { return *recipe_; }

 private:
  std::shared_ptr<const Program> program() const { return {recipe_, &recipe_->program}; }

  const std::shared_ptr<const Recipe> recipe_;
  Compiler::Compiled compiled_;
};

}  // namespace headrace::gather
