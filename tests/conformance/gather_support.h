// Posing gathers in tests.
#pragma once

#include "kernels/gather/plan.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {

using Tensors = std::vector<std::pair<std::string, HostTensor>>;

// The request's arguments are filled in from `tensors`.
inline absl::StatusOr<Problem> Gathering(gather::Request request, const Tensors& tensors) {
  Problem problem;
  for (const auto& [name, tensor] : tensors) {
    request.arguments.push_back({name, tensor.type});
    problem.inputs.push_back(tensor);
  }
  ASSIGN_OR_RETURN(problem.plan, PlanGather(request));
  return problem;
}

inline HostTensor Ints(const std::vector<int32_t>& values, const Shape& shape = {}) {
  return HostTensor::Of(DType::kInt32, values, shape);
}

inline HostTensor Floats(const std::vector<float>& values, const Shape& shape = {}) {
  return HostTensor::Of(DType::kFloat32, values, shape);
}

// Seeded, and uniform on [low, high).
inline std::vector<int32_t> RandomInts(int64_t count, int low, int high, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int32_t> values(count);
  for (int32_t& value : values) value = std::uniform_int_distribution(low, high - 1)(random);
  return values;
}

class GatherFixture : public BackEndTest {
 protected:
  absl::StatusOr<Answer> Try(const gather::Request& request, const Tensors& tensors) const {
    ASSIGN_OR_RETURN(const Problem problem, Gathering(request, tensors));
    return Run(problem);
  }

  template <typename T>
  std::vector<T> Evaluate(const gather::Request& request, const Tensors& tensors) const {
    return Must(Try(request, tensors)).outputs[0].template As<T>();
  }
};

}  // namespace headrace::testing
