// Interprets a stage over blocks of points, so that each instruction is a tight loop on data in the
// first-level cache.
#pragma once

#include <vector>

#include "kernels/cpu/gather/loops.h"
#include "kernels/gather/program.h"

namespace headrace::cpu {

// For one thread and one item. A point is a position and a step.
class Interpreter {
 public:
  static constexpr int kBlock = 512;

  // A block will have at most `most_points`, nor more than kBlock.
  Interpreter(const gather::Stage& stage, const gather::Job& job, int64_t most_points);

  // Offers the job the first failure.
  ~Interpreter();

  // Makes `count` points from `at` in the block the steps from `step` at one position.
  void SetSteps(int at, int count, int64_t position, int64_t step);
  void Evaluate(int count);

  // For a stage with no steps: evaluates `count` positions from `first`.
  void EvaluatePositions(int64_t first, int count);

  // The values of the stage's results[`result`], until the next evaluation.
  const void* Result(int result) const { return values_[stage_.results[result]]; }

  gather::Failure& failure() { return failure_; }

 private:
  void AssignRegisters(int64_t points);
  void Count(std::byte* to, int at, int count, int64_t first, int stride) const;
  void Check(const gather::Instruction& check, int count);

  const gather::Stage& stage_;
  const gather::Job& job_;
  std::unique_ptr<uint64_t[]> memory_;
  std::byte* positions_ = nullptr;
  std::byte* steps_ = nullptr;
  int64_t first_position_ = -1;  // Not negative while the positions count up from it.
  gather::Failure failure_;

  // For each instruction.
  std::vector<Loop> loops_;
  std::vector<std::byte*> registers_;
  std::vector<const std::byte*> values_;  // Its register, or the array that it would copy.
};

}  // namespace headrace::cpu
