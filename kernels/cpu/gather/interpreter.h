// Interprets a stage over blocks of points, so that each instruction is a tight loop on data in the
// first-level cache.
//
// Along a row, most arithmetic on coordinates gives values that stay level or rise evenly. Those
// are computed at two points only, and a load of neighbouring elements copies nothing.
#pragma once

#include <vector>

#include "kernels/cpu/gather/loops.h"
#include "kernels/gather/program.h"

namespace headrace::cpu {

// For one thread and one item. A point is a position and a step.
class Interpreter {
 public:
  static constexpr int kBlock = 512;

  // Fewer elements than this do not repay a block of their own.
  static constexpr int kShortestRow = 48;

  // What counts up from one point of a block to the next.
  enum class Walk : uint8_t { kPositions, kSteps, kPacked };

  // A block will have at most `most_points`, nor more than kBlock.
  Interpreter(const gather::Stage& stage, const gather::Job& job, Walk walk, int64_t most_points);

  // Offers the job the first failure.
  ~Interpreter();

  // Evaluates at least one and up to `most` points of the walk, and returns how many.
  int Evaluate(Int64 position, Int64 step, Int64 most);

  // For kPacked: makes `count` points from `at` in the block the steps from `step` at one position.
  void Pack(int at, int count, Int64 position, Int64 step);
  void EvaluatePacked(int count) { Execute(count); }

  // The values of the stage's results[`result`], until the next evaluation.
  const void* Result(int result) const { return values_[stage_.results[result]].data; }

  gather::Failure& failure() { return failure_; }

 private:
  // How a value goes from point to point.
  enum class Form : uint8_t { kLevel, kRamp, kAny };

  struct Value {
    Form form = Form::kLevel;
    int uses = 0;    // That are still to be given registers.
    int number = 0;  // Of its register.
    Loop loop = nullptr;
    Loop spread = nullptr;            // Unless two points of it are all that is needed.
    std::byte* own = nullptr;         // Its register.
    const std::byte* data = nullptr;  // That, or the array that it would copy.
  };

  Form FormOf(const gather::Instruction& instruction);
  void NeedWhole(int number);
  void AssignRegisters(int64_t points);
  void Count(const Value* value, int at, int count, Int64 first, int stride) const;
  void Execute(int count);
  void LoadRamp(const gather::Instruction& load, Value& value, int count) const;
  const std::byte* ArrayOf(const gather::Instruction& load) const;
  void Check(const gather::Instruction& check, int count);

  const gather::Stage& stage_;
  const gather::Job& job_;
  const Walk walk_;
  bool ends_with_row_ = false;  // Whether a block must.
  std::vector<Value> values_;   // For each instruction.
  std::unique_ptr<uint64_t[]> memory_;
  const Value* position_ = nullptr;
  const Value* step_ = nullptr;
  gather::Failure failure_;
};

}  // namespace headrace::cpu
