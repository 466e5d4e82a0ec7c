#include "kernels/gather/elementwise.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

// -1 or 1 for a plain integer below or above the range of the integer type `dtype`; otherwise 0.
int Overflow(const Operand& operand, DType dtype) {
  const auto* integer = std::get_if<absl::int128>(std::get_if<Number>(&operand));
  if (integer == nullptr || ElementBits(*integer, dtype).ok()) return 0;
  return *integer < 0 ? -1 : 1;
}

OperandType CommonType(const Graph& graph, std::span<const Operand> operands) {
  OperandType common = graph.TypeOf(operands[0]);
  for (const Operand& operand : operands) common = Promote(common, graph.TypeOf(operand));
  return common;
}

// The dtype that an operation brings its operands to.
DType OperandDType(const Graph& graph, const OperationInfo& info,
                   std::span<const Operand> operands) {
  if (info.typing == Typing::kSelection) return CommonType(graph, operands.subspan(1)).dtype;
  const DType common = CommonType(graph, operands).dtype;
  if (info.typing == Typing::kCounting && common == DType::kBool) return DType::kInt8;
  if (info.typing == Typing::kDivision && !IsFloat(common)) return DType::kFloat64;
  if (info.Accepts(common) || info.kinds != kFloats) return common;
  const OperandType a = graph.TypeOf(operands.front());
  const OperandType b = graph.TypeOf(operands.back());
  if (a.weak || b.weak) return SmallestFloatFor(common);
  return Promote({SmallestFloatFor(a.dtype)}, {SmallestFloatFor(b.dtype)}).dtype;
}

// The dtype in which the back ends do arithmetic on `dtype`.
DType WorkingDType(DType dtype) {
  if (dtype == DType::kBool) return DType::kUint8;
  return dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
}

// Adds `info`'s operation on `operands` cast to `dtype`.
absl::StatusOr<int> Emit(Graph& graph, const OperationInfo& info, const Operands& operands,
                         DType dtype) {
  if (!info.Accepts(dtype)) {
    return Invalid("'", info.spelling, "' is not defined for ", Name(dtype), "; cast it first");
  }
  const bool selects = info.typing == Typing::kSelection;
  const DType working = selects ? dtype : WorkingDType(dtype);
  Node node = {.kind = Node::Kind::kOperation,
               .dtype = info.GivesBool() ? DType::kBool : working,
               .operation = info.operation};
  for (const Operand& operand : operands) {
    const bool is_condition = selects && node.operands.empty();
    ASSIGN_OR_RETURN(const int typed,
                     is_condition ? graph.AsArray(operand) : graph.As(operand, dtype));
    node.operands.push_back(graph.Cast(typed, is_condition ? DType::kBool : working));
    ASSIGN_OR_RETURN(node.shape, Broadcast(node.shape, graph[typed].shape));
  }
  // Between 0 and -0, NumPy takes the second operand, but in float16 the first.
  const bool picks = info.operation == Operation::kMinimum || info.operation == Operation::kMaximum;
  if (picks && dtype == DType::kFloat16) std::swap(node.operands[0], node.operands[1]);
  if (info.operation == Operation::kPower) {
    int& exponent = node.operands[1];
    if (IsFloat(dtype) && graph[exponent].rank() == 0) node.operation = Operation::kPowerOfScalar;
    if (KindOf(dtype) == DTypeKind::kSigned && std::ranges::count(node.shape, 0) == 0) {
      exponent = graph.Add({.kind = Node::Kind::kExponent,
                            .dtype = dtype,
                            .shape = graph[exponent].shape,
                            .operands = {exponent},
                            .check = Check{Check::Kind::kExponent}});
    }
  }
  return graph.Cast(graph.Add(std::move(node)), info.GivesBool() ? DType::kBool : dtype);
}

// Promotion alone would round int64 against uint64, and refuse uint8 against 300.
absl::StatusOr<int> CompareIntegers(Graph& graph, const OperationInfo& info, Operands operands,
                                    DType common) {
  for (Operand& operand : operands) {
    if (const int side = Overflow(operand, common); side != 0) {
      operand = Number(side * HUGE_VAL);
      return Emit(graph, info, operands, DType::kFloat64);
    }
  }
  if (!IsFloat(common)) return Emit(graph, info, operands, common);
  // float64 orders them rightly wherever the signed one is negative, and uint64 elsewhere.
  const Operand& is_signed = operands[graph.TypeOf(operands[0]).dtype == DType::kUint64 ? 1 : 0];
  ASSIGN_OR_RETURN(const int negative, Apply(graph, Operation::kLess, {is_signed, Number()}));
  ASSIGN_OR_RETURN(const int as_reals, Emit(graph, info, operands, DType::kFloat64));
  ASSIGN_OR_RETURN(const int as_unsigned, Emit(graph, info, operands, DType::kUint64));
  return Apply(graph, Operation::kWhere, {negative, as_reals, as_unsigned});
}

}  // namespace

absl::StatusOr<int> Apply(Graph& graph, Operation operation, Operands operands) {
  const OperationInfo& info = Info(operation);
  const DType first = graph.TypeOf(operands.front()).dtype;
  const DType last = graph.TypeOf(operands.back()).dtype;
  if (first == DType::kBool && operation == Operation::kInvert) {
    return Apply(graph, Operation::kXor, {operands[0], Number(true)});
  }
  // NumPy squares and rounds bools by other loops than it raises and floors them.
  if (first == DType::kBool && operation == Operation::kPower &&
      operands[1] == Operand(Number(absl::int128{2}))) {
    return graph.As(operands[0], DType::kInt8);
  }
  const bool rounds_bool = first == DType::kBool && operation == Operation::kRound;
  if (info.typing == Typing::kRounding && !IsFloat(first) && !rounds_bool) {
    return graph.AsArray(operands[0]);
  }
  const DType dtype = OperandDType(graph, info, operands);
  if (info.typing == Typing::kComparison && !IsFloat(first) && !IsFloat(last)) {
    return CompareIntegers(graph, info, std::move(operands), dtype);
  }
  return Emit(graph, info, operands, dtype);
}

absl::StatusOr<int> Clip(Graph& graph, const Operand& value, std::optional<Operand> low,
                         std::optional<Operand> high) {
  ASSIGN_OR_RETURN(int clipped, graph.AsArray(value));
  if (const DType own = graph[clipped].dtype; IsInteger(own)) {
    if (low.has_value() && Overflow(*low, own) < 0) low.reset();
    if (high.has_value() && Overflow(*high, own) > 0) high.reset();
  }
  // Arrays are promoted before plain numbers, and of three arrays the floats first.
  Operands all = {clipped, low.value_or(clipped), high.value_or(clipped)};
  std::ranges::stable_sort(all, {}, [&](const Operand& operand) {
    const OperandType type = graph.TypeOf(operand);
    return std::pair(type.weak, !IsFloat(type.dtype));
  });
  const DType dtype = CommonType(graph, all).dtype;
  // Between 0 and -0, NumPy's clip keeps the value if both bounds are single numbers.
  const auto is_single = [&](const std::optional<Operand>& bound) {
    return bound.has_value() &&
           (graph.TypeOf(*bound).weak || graph[std::get<int>(*bound)].rank() == 0);
  };
  const bool keeps_value = is_single(low) && is_single(high) && dtype != DType::kFloat16;
  for (const auto& [operation, bound] :
       {std::pair(Operation::kMaximum, low), std::pair(Operation::kMinimum, high)}) {
    if (!bound.has_value()) continue;
    const Operands operands = keeps_value ? Operands{*bound, clipped} : Operands{clipped, *bound};
    ASSIGN_OR_RETURN(clipped, Emit(graph, Info(operation), operands, dtype));
  }
  return clipped;
}

absl::StatusOr<int> CastTo(Graph& graph, const Operand& value, DType dtype) {
  const DType own = graph.TypeOf(value).dtype;
  if (IsFloat(dtype) || (IsInteger(dtype) && !IsFloat(own))) return graph.As(value, dtype);
  ASSIGN_OR_RETURN(const int array, graph.AsArray(value));
  return graph.Cast(array, dtype);
}

}  // namespace headrace::gather
