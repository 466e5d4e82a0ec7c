#include "kernels/cpu/gather/interpreter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "kernels/core/dispatch.h"

namespace headrace::cpu {
namespace {

using gather::Instruction;
using Kind = Instruction::Kind;

Loop LoopFor(const Instruction& instruction, const gather::Stage& stage) {
  if (instruction.operand_count == 0 || instruction.kind == Kind::kCheck) return nullptr;
  const DType from = stage.code[instruction.inputs().back()].dtype;
  if (instruction.kind == Kind::kLoad) return LoadLoop(instruction.dtype, from);
  if (instruction.kind == Kind::kCast) return CastLoop(instruction.dtype, from);
  return OperationLoop(instruction.operation, from);
}

Int64 ElementAt(const std::byte* values, DType dtype, int i) {
  return WithElementType(
      dtype, [&]<typename T>(T) { return Convert<Int64>(reinterpret_cast<const T*>(values)[i]); });
}

}  // namespace

Interpreter::Interpreter(const gather::Stage& stage, const gather::Job& job, int64_t most_points)
    : stage_(stage), job_(job) {
  const int64_t points = std::clamp<int64_t>(most_points, 1, kBlock);
  AssignRegisters(points);
  values_.assign(registers_.begin(), registers_.end());
  loops_.reserve(stage.code.size());
  for (size_t i = 0; i < stage.code.size(); ++i) {
    const Instruction& instruction = stage.code[i];
    loops_.push_back(LoopFor(instruction, stage));
    if (instruction.kind == Kind::kPosition) positions_ = registers_[i];
    if (instruction.kind == Kind::kStep) steps_ = registers_[i];
    if (instruction.kind != Kind::kConstant && instruction.kind != Kind::kParameter) continue;
    const Uint64 bits = instruction.kind == Kind::kConstant ? instruction.immediate
                                                            : job.words()[instruction.immediate];
    WithWordType(SizeOf(instruction.dtype), [&]<typename T>(T) {
      std::fill_n(reinterpret_cast<T*>(registers_[i]), points, static_cast<T>(bits));
    });
  }
}

Interpreter::~Interpreter() {
  for (int word = 0; word < gather::FailureRecord::kWords && failure_.found(); ++word) {
    const Uint64 offer = gather::FailureRecord::Word(failure_, word);
    const std::atomic_ref<Uint64> best(job_.failure->words[word]);
    for (Uint64 seen = best; seen < offer && !best.compare_exchange_weak(seen, offer);) {
    }
  }
}

// A register is used again once its value is dead. Values without operands are set from outside, so
// they keep theirs.
void Interpreter::AssignRegisters(int64_t points) {
  const std::vector<Instruction>& code = stage_.code;
  std::vector<int> uses(code.size());
  for (const Instruction& instruction : code) {
    for (const int operand : instruction.inputs()) ++uses[operand];
  }
  for (const int result : stage_.results) ++uses[result];

  std::vector<int> numbers(code.size());
  std::vector<int> free;
  int count = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i].kind == Kind::kCheck || code[i].operand_count == 0 || free.empty()) {
      numbers[i] = code[i].kind == Kind::kCheck ? 0 : count++;
    } else {
      numbers[i] = free.back();
      free.pop_back();
    }
    for (const int operand : code[i].inputs()) {
      if (--uses[operand] == 0 && code[operand].operand_count > 0) free.push_back(numbers[operand]);
    }
  }
  memory_ = std::make_unique_for_overwrite<uint64_t[]>(count * points);
  registers_.reserve(code.size());
  for (const int number : numbers) {
    registers_.push_back(reinterpret_cast<std::byte*>(&memory_[number * points]));
  }
}

void Interpreter::Count(std::byte* to, int at, int count, int64_t first, int stride) const {
  const auto fill = [&]<typename T>(T value) {
    T* const values = reinterpret_cast<T*>(to) + at;
    for (int i = 0; i < count; ++i, value += stride) values[i] = value;
  };
  if (to == nullptr) return;
  stage_.index_dtype == DType::kInt32 ? fill(static_cast<int32_t>(first)) : fill(Int64{first});
}

void Interpreter::SetSteps(int at, int count, int64_t position, int64_t step) {
  Count(positions_, at, count, position, 0);
  Count(steps_, at, count, step, 1);
}

void Interpreter::EvaluatePositions(int64_t first, int count) {
  first_position_ = first;
  Count(positions_, 0, count, first, 1);
  Evaluate(count);
}

void Interpreter::Evaluate(int count) {
  for (size_t i = 0; i < stage_.code.size(); ++i) {
    const Instruction& instruction = stage_.code[i];
    if (instruction.kind == Kind::kCheck) Check(instruction, count);
    if (loops_[i] == nullptr) continue;
    const void* operands[3] = {};
    for (int k = 0; k < instruction.operand_count; ++k)
      operands[k] = values_[instruction.operands[k]];
    if (instruction.kind == Kind::kLoad) {
      const int64_t size = SizeOf(instruction.dtype);
      const std::byte* const array =
          std::bit_cast<std::byte*>(job_.words()[instruction.immediate]) + instruction.lane * size;
      if (first_position_ >= 0 && operands[0] == positions_) {
        values_[i] = array + first_position_ * size;
        continue;
      }
      operands[1] = array;
    }
    loops_[i](registers_[i], operands, count);
  }
}

void Interpreter::Check(const Instruction& check, int count) {
  const auto& [passed, position, value] = check.operands;
  if (std::memchr(values_[passed], 0, count) == nullptr) return;
  for (int i = 0; i < count; ++i) {
    failure_.Note(values_[passed][i] != std::byte{0}, check.immediate,
                  ElementAt(values_[position], stage_.index_dtype, i),
                  ElementAt(values_[value], stage_.code[value].dtype, i));
  }
}

}  // namespace headrace::cpu
