#include "kernels/cpu/gather/interpreter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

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

bool IsFixed(const Instruction& instruction) {
  return instruction.kind == Kind::kConstant || instruction.kind == Kind::kParameter;
}

Int64 ElementAt(const void* values, DType dtype, int i) {
  return WithElementType(
      dtype, [&]<typename T>(T) { return Convert<Int64>(static_cast<const T*>(values)[i]); });
}

}  // namespace

Interpreter::Interpreter(const gather::Stage& stage, const gather::Job& job, Walk walk,
                         int64_t most_points, Consumer consume)
    : stage_(stage),
      job_(job),
      walk_(walk),
      consume_(consume),
      most_points_(static_cast<int>(std::clamp<int64_t>(most_points, 1, kBlock))),
      most_pieces_(std::min(most_points_, kMostPieces)),
      values_(stage.code.size()) {
  AssignRegisters();
  for (size_t i = 0; i < stage.code.size(); ++i) {
    const Instruction& instruction = stage.code[i];
    Value& value = values_[i];
    value.form = FormOf(instruction);
    if (instruction.kind == Kind::kLoad && values_[instruction.operands[0]].form == Form::kRamp) {
      value.expand = RampLoadLoop(instruction.dtype, stage.index_dtype);
      continue;
    }
    value.loop = LoopFor(instruction, stage);
    if (IsFixed(instruction)) Fill(instruction, value.starts, 2 * most_pieces_);
    if (value.form == Form::kAny) {
      for (const int operand : instruction.inputs()) NeedWhole(operand);
    }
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
    const bool counts = (instruction.kind == Kind::kStep) == (walk_ == Walk::kSteps);
    return counts ? Form::kRamp : Form::kLevel;
  }
  int ramps = 0;
  for (const int operand : instruction.inputs()) {
    if (values_[operand].form == Form::kAny) return Form::kAny;
    ramps += values_[operand].form == Form::kRamp ? 1 : 0;
  }
  if (ramps == 0 || instruction.kind == Kind::kCheck) return Form::kLevel;
  if (instruction.kind != Kind::kOperation) return Form::kAny;
  switch (instruction.operation) {
    case Operation::kAdd:
    case Operation::kSubtract: return Form::kRamp;
    case Operation::kMultiply: return ramps == 1 ? Form::kRamp : Form::kAny;
    case Operation::kQuotient:
      ends_with_row_ = job_.row >= kShortestRow && job_.reduces_rows == (walk_ == Walk::kSteps);
      return ends_with_row_ ? Form::kLevel : Form::kAny;
    default: return Form::kAny;
  }
}

void Interpreter::Fill(const Instruction& fixed, void* to, int count) const {
  const Uint64 bits =
      fixed.kind == Kind::kConstant ? fixed.immediate : job_.words()[fixed.immediate];
  WithWordType(SizeOf(fixed.dtype), [&]<typename T>(T) {
    std::fill_n(static_cast<T*>(to), count, static_cast<T>(bits));
  });
}

void Interpreter::NeedWhole(int number) {
  const Instruction& instruction = stage_.code[number];
  Value& value = values_[number];
  if (value.form == Form::kAny || value.whole != nullptr) return;
  value.whole = value.room;
  if (IsFixed(instruction)) return Fill(instruction, value.room, most_points_);
  value.expand = SpreadLoop(instruction.dtype);
}

// A register is used again once its value is dead, unless all fit the cache anyway. Values without
// operands keep theirs, as most are set only once.
void Interpreter::AssignRegisters() {
  constexpr int64_t kCachedPoints = 2048;
  const std::vector<Instruction>& code = stage_.code;
  const int64_t points = most_points_ + 2 * most_pieces_;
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
    if (!reuses) continue;
    if (code[i].kind == Kind::kCheck) free.push_back(values_[i].number);  // Never written.
    for (const int operand : code[i].inputs()) {
      Value& used = values_[operand];
      if (--used.uses == 0 && code[operand].operand_count > 0) free.push_back(used.number);
    }
  }
  memory_ = std::make_unique_for_overwrite<uint64_t[]>(count * points);
  for (Value& value : values_) {
    value.room = &memory_[value.number * points];
    value.starts = &memory_[value.number * points + most_points_];
  }
}

// The second point of a piece that has only one might lie outside the arrays, so it is the first.
void Interpreter::Start(Value& coordinate, Int64 Piece::* first) const {
  const int rise = coordinate.form == Form::kRamp ? 1 : 0;
  const auto fill = [&]<typename T>(T* to) {
    for (const Piece& piece : pieces()) {
      *to++ = static_cast<T>(piece.*first);
      *to++ = static_cast<T>(piece.*first + (piece.count > 1 ? rise : 0));
    }
  };
  if (stage_.index_dtype == DType::kInt32) return fill(static_cast<int32_t*>(coordinate.starts));
  fill(static_cast<Int64*>(coordinate.starts));
}

void Interpreter::Flush() {
  if (points_ == 0) return;
  for (size_t i = 0; i < values_.size(); ++i) Execute(stage_.code[i], values_[i]);
  consume_(this);
  points_ = piece_count_ = 0;
}

void Interpreter::Execute(const Instruction& instruction, Value& value) {
  if (IsFixed(instruction)) return;
  const bool whole = value.form == Form::kAny;
  const int count = whole ? points_ : 2 * piece_count_;
  const void* operands[3];
  for (int k = 0; k < 3; ++k) {
    const Value& operand = values_[instruction.operands[k]];  // Those that it lacks are 0.
    operands[k] = whole ? operand.whole : operand.starts;
  }
  if (instruction.kind == Kind::kLoad) {
    operands[1] = std::bit_cast<std::byte*>(job_.words()[instruction.immediate]) +
                  int64_t{instruction.lane} * SizeOf(instruction.dtype);
  }
  if (instruction.kind == Kind::kPosition) Start(value, &Piece::position);
  if (instruction.kind == Kind::kStep) Start(value, &Piece::step);
  if (instruction.kind == Kind::kCheck) Check(instruction, operands, count);
  if (value.loop != nullptr) {
    value.loop(whole ? value.room : value.starts, operands, count);
    value.whole = value.room;
  }
  if (value.expand != nullptr) {
    const void* const starts = whole ? values_[instruction.operands[0]].starts : value.starts;
    Expand(value, starts, operands[1], SizeOf(instruction.dtype));
  }
}

// The processor does not foresee a load that jumps from row to row, however evenly.
void Interpreter::Expand(Value& value, const void* starts, const void* array,
                         int element_bytes) const {
  const auto before = std::bit_cast<intptr_t>(value.whole);
  value.whole = value.expand(value.room, pieces(), starts, array);
  const auto now = std::bit_cast<intptr_t>(value.whole);
  if (std::exchange(value.jump, now - before) == now - before && now != before) {
    Prefetch(std::bit_cast<void*>(now + value.jump), int64_t{points_} * element_bytes);
  }
}

void Interpreter::Check(const Instruction& check, const void* const* operands, int count) {
  const auto* const passed = static_cast<const uint8_t*>(operands[0]);
  if (std::memchr(passed, 0, count) == nullptr) return;
  for (int i = 0; i < count; ++i) {
    failure_.Note(passed[i] != 0, check.immediate, ElementAt(operands[1], stage_.index_dtype, i),
                  ElementAt(operands[2], stage_.code[check.operands[2]].dtype, i));
  }
}

}  // namespace headrace::cpu
