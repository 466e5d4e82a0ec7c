// Running one test on every back end.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/backend/plan.h"
#include "tests/support/host_tensor.h"

namespace headrace::testing {

struct Problem {
  std::shared_ptr<Plan> plan;
  std::vector<HostTensor> inputs;
};

struct Answer {
  std::vector<HostTensor> outputs;
  std::any report;
};

// Runs problems whose plans share a key as one batch, without the scheduler.
std::vector<absl::StatusOr<Answer>> RunBatch(Device& device, std::span<const Problem> problems);

// The parameter is "cpu", "deferred" or "cuda". Where there is no GPU the last is skipped.
class BackEndTest : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Device& device() const { return *device_; }
  absl::StatusOr<Answer> Run(const Problem& problem) const {
    return RunBatch(device(), {&problem, 1})[0];
  }

 private:
  Device* device_ = nullptr;
};

#define ON_EVERY_BACK_END(suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "deferred", "cuda"), \
                           [](const auto& test) { return test.param; })

}  // namespace headrace::testing
