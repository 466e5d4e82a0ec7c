#include "kernels/gather/assembler.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace headrace::gather {
namespace {

using Kind = Instruction::Kind;

// The assembler's own slots. Those from 0 are for a shape's extents.
constexpr int kAddressSlot = -1;
constexpr int kMultiplierSlots = kAddressSlot - kMaxRank;
constexpr int kShiftSlots = kMultiplierSlots - kMaxRank;

// More values than this in flight at once would not fit a GPU thread's registers.
constexpr int kMaxEarlyLoads = 48;

// Adds to a set of instructions all that they depend on.
void MarkOperands(const std::vector<Instruction>& code, std::vector<bool>& marked) {
  for (size_t i = code.size(); i-- > 0;) {
    if (!marked[i]) continue;
    for (const int operand : code[i].inputs()) marked[operand] = true;
  }
}

}  // namespace

int Assembler::Emit(const Instruction& instruction) {
  const auto [known, is_new] = numbers_.try_emplace(instruction, stage_.code.size());
  if (is_new) stage_.code.push_back(instruction);
  return known->second;
}

int Assembler::Constant(int value, DType dtype) {
  return Emit({.kind = Kind::kConstant, .dtype = dtype, .immediate = value});
}

int Assembler::Cast(int value, DType dtype) {
  return DTypeOf(value) == dtype ? value : Emit({Kind::kCast, dtype, {}, 1, {value}});
}

int Assembler::Apply(Operation operation, std::array<int, 3> operands) {
  const OperationInfo& info = Info(operation);
  const DType dtype = info.GivesBool() ? DType::kBool : DTypeOf(operands[info.operands - 1]);
  return Emit({Kind::kOperation, dtype, operation, static_cast<uint8_t>(info.operands), operands});
}

int Assembler::Parameter(int node, int slot, uint64_t bits, DType dtype) {
  const auto [word, is_new] = words_.try_emplace({node, slot}, stage_.words.size());
  if (is_new) stage_.words.push_back(bits);
  return Emit({.kind = Kind::kParameter, .dtype = dtype, .immediate = word->second});
}

int Assembler::Address(int node, const Place& place) {
  const auto [word, is_new] = words_.try_emplace({node, kAddressSlot}, stage_.words.size());
  if (is_new) {
    stage_.words.push_back(0);
    stage_.addresses.emplace_back(word->second, place);
  }
  return word->second;
}

int Assembler::Whole(const Coordinate& coordinate) {
  if (coordinate.value == Coordinate::kZero) return Constant(coordinate.lane, index_dtype());
  if (coordinate.lane == 0) return coordinate.value;
  return Apply(Operation::kAdd, {coordinate.value, Constant(coordinate.lane, index_dtype())});
}

int Assembler::Extent(int node, const Shape& shape, int axis) {
  return Parameter(node, axis, shape[axis], index_dtype());
}

int Assembler::Divide(int dividend, int node, const Shape& shape, int axis) {
  if (index_dtype() == DType::kInt64) {
    return Apply(Operation::kFloorDivide, {dividend, Extent(node, shape, axis)});
  }
  const uint64_t divisor = std::max<int64_t>(shape[axis], 1);
  const uint64_t shift = 31 + std::bit_width(divisor - 1);
  const uint64_t multiplier = CeilDiv(uint64_t{1} << shift, divisor);
  return Apply(Operation::kQuotient,
               {dividend, Parameter(node, kMultiplierSlots + axis, multiplier, index_dtype()),
                Parameter(node, kShiftSlots + axis, shift, index_dtype())});
}

void Assembler::Unravel(int flat, int node, const Shape& shape, std::span<const int> axes,
                        Coordinates& at) {
  for (; axes.size() > 1; axes = axes.first(axes.size() - 1)) {
    const int axis = axes.back();
    const int quotient = Divide(flat, node, shape, axis);
    const int taken = Apply(Operation::kMultiply, {quotient, Extent(node, shape, axis)});
    at[axis].value = Apply(Operation::kSubtract, {flat, taken});
    divisions_[at[axis].value] = {flat, quotient, shape[axis]};
    flat = quotient;
  }
  if (!axes.empty()) at[axes[0]].value = flat;
}

Coordinate Assembler::Ravel(int node, const Shape& shape, const Coordinates& at) {
  if (at.empty()) return {};
  Coordinate flat = at[0];
  for (int axis = 1; axis < std::ssize(at); ++axis) {
    const bool at_front = flat.value == Coordinate::kZero && flat.lane == 0;
    const int outer = at_front ? Coordinate::kZero : Whole(flat);
    flat = at[axis];
    if (at_front) continue;
    if (const auto found = divisions_.find(flat.value); found != divisions_.end()) {
      if (found->second.quotient == outer && found->second.divisor == shape[axis]) {
        flat.value = found->second.dividend;
        continue;
      }
    }
    const int row = Apply(Operation::kMultiply, {outer, Extent(node, shape, axis)});
    flat.value = flat.value == Coordinate::kZero ? row : Apply(Operation::kAdd, {row, flat.value});
  }
  if (shape.back() % flat.group != 0) flat.group = 1;
  return flat;
}

void Assembler::Finish() {
  std::vector<Instruction>& code = stage_.code;
  std::vector<bool> needed(code.size());
  for (const int result : stage_.results) needed[result] = true;
  for (size_t i = 0; i < code.size(); ++i) needed[i] = needed[i] || code[i].kind == Kind::kCheck;
  MarkOperands(code, needed);

  std::vector<int> order;
  std::vector<bool> early(code.size());
  for (int i = 0, loads = 0; i < std::ssize(code); ++i) {
    if (needed[i]) order.push_back(i);
    early[i] = needed[i] && code[i].kind == Kind::kLoad && ++loads <= kMaxEarlyLoads;
  }
  MarkOperands(code, early);
  // A load waits for those that its address depends on, and for no others.
  std::vector<int> turn(code.size());
  for (const int i : order) {
    for (const int operand : code[i].inputs()) {
      turn[i] = std::max(turn[i], turn[operand] + int{code[operand].kind == Kind::kLoad});
    }
  }
  std::ranges::stable_sort(order, {}, [&](int i) { return early[i] ? turn[i] : INT32_MAX; });

  std::vector<Instruction> kept;
  std::vector<int> renumbered(code.size());
  for (const int i : order) {
    renumbered[i] = static_cast<int>(kept.size());
    Instruction& moved = kept.emplace_back(code[i]);
    for (int k = 0; k < moved.operand_count; ++k) moved.operands[k] = renumbered[moved.operands[k]];
  }
  for (int& result : stage_.results) result = renumbered[result];
  code = std::move(kept);
}

}  // namespace headrace::gather
