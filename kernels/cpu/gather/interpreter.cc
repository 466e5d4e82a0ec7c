#include "kernels/cpu/gather/interpreter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "kernels/core/dispatch.h"

namespace headrace::cpu {
namespace {

using gather::Instruction;
using gather::Operation;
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

Interpreter::Interpreter(const gather::Stage& stage, const gather::Job& job, Walk walk,
                         int64_t most_points)
    : stage_(stage), job_(job), walk_(walk), values_(stage.code.size()) {
  const int64_t points = std::clamp<int64_t>(most_points, 1, kBlock);
  AssignRegisters(points);
  for (size_t i = 0; i < stage.code.size(); ++i) {
    const Instruction& instruction = stage.code[i];
    Value& value = values_[i];
    value.form = FormOf(instruction);
    value.loop = LoopFor(instruction, stage);
    if (value.form == Form::kAny && instruction.kind != Kind::kLoad) {
      for (const int operand : instruction.inputs()) NeedWhole(operand);
    }
    if (instruction.kind == Kind::kPosition) position_ = &value;
    if (instruction.kind == Kind::kStep) step_ = &value;
    if (instruction.kind != Kind::kConstant && instruction.kind != Kind::kParameter) continue;
    const Uint64 bits = instruction.kind == Kind::kConstant ? instruction.immediate
                                                            : job.words()[instruction.immediate];
    WithWordType(SizeOf(instruction.dtype), [&]<typename T>(T) {
      std::fill_n(reinterpret_cast<T*>(value.own), points, static_cast<T>(bits));
    });
  }
  for (const int result : stage.results) NeedWhole(result);
}

Interpreter::~Interpreter() {
  for (int word = 0; word < gather::FailureRecord::kWords && failure_.found(); ++word) {
    const Uint64 offer = gather::FailureRecord::Word(failure_, word);
    const std::atomic_ref<Uint64> best(job_.failure->words[word]);
    for (Uint64 seen = best; seen < offer && !best.compare_exchange_weak(seen, offer);) {
    }
  }
}

// Only coordinates are ramps, and the only quotients are those that split them into axes.
Interpreter::Form Interpreter::FormOf(const Instruction& instruction) {
  if (instruction.kind == Kind::kPosition || instruction.kind == Kind::kStep) {
    if (walk_ == Walk::kPacked) return Form::kAny;
    const bool counts = (instruction.kind == Kind::kStep) == (walk_ == Walk::kSteps);
    return counts ? Form::kRamp : Form::kLevel;
  }
  if (instruction.kind == Kind::kCheck) return values_[instruction.operands[0]].form;
  int ramps = 0;
  for (const int operand : instruction.inputs()) {
    if (values_[operand].form == Form::kAny) return Form::kAny;
    ramps += values_[operand].form == Form::kRamp ? 1 : 0;
  }
  if (ramps == 0) return Form::kLevel;
  if (instruction.kind != Kind::kOperation) return Form::kAny;
  switch (instruction.operation) {
    case Operation::kAdd:
    case Operation::kSubtract: return Form::kRamp;
    case Operation::kMultiply: return ramps == 1 ? Form::kRamp : Form::kAny;
    case Operation::kQuotient:
      ends_with_row_ =
          job_.row * stage_.width >= kShortestRow && job_.reduces_rows == (walk_ == Walk::kSteps);
      return ends_with_row_ ? Form::kLevel : Form::kAny;
    default: return Form::kAny;
  }
}

void Interpreter::NeedWhole(int number) {
  const Instruction& instruction = stage_.code[number];
  const bool is_filled =
      instruction.kind == Kind::kConstant || instruction.kind == Kind::kParameter;
  if (is_filled || values_[number].form == Form::kAny) return;
  values_[number].spread = SpreadLoop(instruction.dtype);
}

// A register is used again once its value is dead, unless all fit the cache anyway. Values without
// operands are set from outside, so they keep theirs.
void Interpreter::AssignRegisters(int64_t points) {
  constexpr int64_t kCachedPoints = 2048;
  const std::vector<Instruction>& code = stage_.code;
  const bool reuses = std::ssize(code) * points > kCachedPoints;
  if (reuses) {
    for (const Instruction& instruction : code) {
      for (const int operand : instruction.inputs()) ++values_[operand].uses;
    }
    for (const int result : stage_.results) ++values_[result].uses;
  }
  std::vector<int> free;
  int count = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    if (code[i].operand_count == 0 || free.empty()) {
      values_[i].number = count++;
    } else {
      values_[i].number = free.back();
      free.pop_back();
    }
    if (reuses && code[i].kind == Kind::kCheck) {
      free.push_back(values_[i].number);  // Never written.
    }
    if (!reuses) continue;
    for (const int operand : code[i].inputs()) {
      Value& used = values_[operand];
      if (--used.uses == 0 && code[operand].operand_count > 0) free.push_back(used.number);
    }
  }
  memory_ = std::make_unique_for_overwrite<uint64_t[]>(count * points);
  for (Value& value : values_) {
    value.data = value.own = reinterpret_cast<std::byte*>(&memory_[value.number * points]);
  }
}

void Interpreter::Count(const Value* value, int at, int count, Int64 first, int stride) const {
  const auto fill = [&]<typename T>(T next) {
    T* const values = reinterpret_cast<T*>(value->own) + at;
    for (int i = 0; i < count; ++i, next += stride) values[i] = next;
  };
  if (value == nullptr) return;
  stage_.index_dtype == DType::kInt32 ? fill(static_cast<int32_t>(first)) : fill(first);
}

void Interpreter::Pack(int at, int count, Int64 position, Int64 step) {
  Count(position_, at, count, position, 0);
  Count(step_, at, count, step, 1);
}

int Interpreter::Evaluate(Int64 position, Int64 step, Int64 most) {
  const int along_steps = walk_ == Walk::kSteps ? 1 : 0;
  if (ends_with_row_) most = std::min(most, job_.row - (along_steps ? step : position) % job_.row);
  const auto count = static_cast<int>(std::min<Int64>(most, kBlock));
  Count(position_, 0, std::min(count, 2), position, 1 - along_steps);
  Count(step_, 0, std::min(count, 2), step, along_steps);
  Execute(count);
  return count;
}

void Interpreter::Execute(int count) {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Instruction& instruction = stage_.code[i];
    Value& value = values_[i];
    const int points = value.form == Form::kAny ? count : std::min(count, 2);
    const bool loads = instruction.kind == Kind::kLoad;
    if (loads && values_[instruction.operands[0]].form == Form::kRamp) {
      LoadRamp(instruction, value, count);
    } else if (value.loop != nullptr) {
      const auto [a, b, c] = instruction.operands;  // Those that it lacks are 0.
      const void* operands[] = {values_[a].data, loads ? ArrayOf(instruction) : values_[b].data,
                                values_[c].data};
      value.loop(value.own, operands, points);
    } else if (instruction.kind == Kind::kCheck) {
      Check(instruction, points);
    }
    if (value.spread != nullptr) value.spread(value.own, nullptr, count);
  }
}

const std::byte* Interpreter::ArrayOf(const Instruction& load) const {
  return std::bit_cast<std::byte*>(job_.words()[load.immediate]) +
         int64_t{load.lane} * SizeOf(load.dtype);
}

void Interpreter::LoadRamp(const Instruction& load, Value& value, int count) const {
  const auto offset = [&, offsets = values_[load.operands[0]].data](int i) -> Int64 {
    if (stage_.index_dtype == DType::kInt32) return reinterpret_cast<const int32_t*>(offsets)[i];
    return reinterpret_cast<const Int64*>(offsets)[i];
  };
  const Int64 stride = count > 1 ? offset(1) - offset(0) : 1;
  value.data = ArrayOf(load) + offset(0) * SizeOf(load.dtype);
  if (stride == 1) return;
  WithWordType(SizeOf(load.dtype), [&]<typename T>(T) {
    const auto* const from = reinterpret_cast<const T*>(value.data);
    T* __restrict const to = reinterpret_cast<T*>(value.own);
    for (int i = 0; i < count; ++i) to[i] = from[i * stride];
  });
  value.data = value.own;
}

void Interpreter::Check(const Instruction& check, int count) {
  const auto& [passed, position, value] = check.operands;
  if (std::memchr(values_[passed].data, 0, count) == nullptr) return;
  for (int i = 0; i < count; ++i) {
    failure_.Note(values_[passed].data[i] != std::byte{0}, check.immediate,
                  ElementAt(values_[position].data, stage_.index_dtype, i),
                  ElementAt(values_[value].data, stage_.code[value].dtype, i));
  }
}

}  // namespace headrace::cpu
