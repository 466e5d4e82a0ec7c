// All that follows from a request, on any device and for any contents of its tensors.
#pragma once

#include <memory>

#include "kernels/backend/plan.h"
#include "kernels/gather/graph.h"
#include "kernels/gather/program.h"

namespace headrace::gather {

struct Recipe {
  // A check, and the array that it goes through.
  struct Checked {
    Check check;
    DType dtype;
    Shape shape;
  };

  Program program;
  std::string code_key;  // Equal for programs with equal code.
  std::vector<Checked> checks;
  int64_t held_bytes = 0;  // The workspace that the program's places are in.
  Plan::Summary summary;

  // What to tell the caller.
  absl::Status Explain(const Failure& failure) const;
};

absl::StatusOr<std::shared_ptr<const Recipe>> MakeRecipe(const Request& request);

// A guess at the memory traffic of the launch that makes `level` of a stage.
double Work(const Stage& stage, int level);

}  // namespace headrace::gather
