#include "kernels/gather/promotion.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

int Category(DType dtype) { return IsFloat(dtype) ? 2 : static_cast<int>(IsInteger(dtype)); }

// Whether every value of `from` is one of `to`; NumPy lets float64 stand for any integer.
bool Holds(DType to, DType from) {
  if (to == from || from == DType::kBool || to == DType::kFloat64) return true;
  if (to == DType::kBfloat16 || Category(to) < Category(from)) return false;
  if (KindOf(to) == DTypeKind::kUnsigned && KindOf(from) == DTypeKind::kSigned) return false;
  return SizeOf(to) > SizeOf(from);
}

template <typename T>
T As(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

template <typename T>
absl::StatusOr<Number> FoldAs(Operation operation, T a, T b) {
  switch (operation) {
    case Operation::kPositive: return Number(a);
    case Operation::kNegative: return Number(-a);
    case Operation::kAdd: return Number(a + b);
    case Operation::kSubtract: return Number(a - b);
    case Operation::kMultiply: return Number(a * b);
    case Operation::kLess: return Number(a < b);
    case Operation::kLessEqual: return Number(a <= b);
    case Operation::kGreater: return Number(a > b);
    case Operation::kGreaterEqual: return Number(a >= b);
    case Operation::kEqual: return Number(a == b);
    case Operation::kNotEqual: return Number(a != b);
    default: break;
  }
  if constexpr (std::is_same_v<T, absl::int128>) {
    if (operation == Operation::kAnd) return Number(a & b);
    if (operation == Operation::kOr) return Number(a | b);
    if (operation == Operation::kXor) return Number(a ^ b);
    if (operation == Operation::kInvert) return Number(~a);
  }
  return Invalid("'", Info(operation).spelling, "' is not defined for floats");
}

}  // namespace

OperandType WeakType(const Number& number) {
  if (std::holds_alternative<bool>(number)) return {DType::kBool, true};
  if (std::holds_alternative<double>(number)) return {DType::kFloat64, true};
  return {std::get<absl::int128>(number) > INT64_MAX ? DType::kUint64 : DType::kInt64, true};
}

OperandType Promote(OperandType a, OperandType b) {
  if (a.weak != b.weak) {
    if (a.weak) std::swap(a, b);
    return {Category(b.dtype) > Category(a.dtype) ? b.dtype : a.dtype};
  }
  DType best = DType::kFloat64;
  for (const DTypeInfo& info : kDTypes) {
    const bool smaller =
        std::pair(Category(info.dtype), info.bytes) < std::pair(Category(best), SizeOf(best));
    if (smaller && Holds(info.dtype, a.dtype) && Holds(info.dtype, b.dtype)) best = info.dtype;
  }
  return {best, a.weak};
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    int64_t& size = shape[shape.size() - other.size() + i];
    if (size == 1) size = other[i];
    if (other[i] != 1 && other[i] != size) {
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
  }
  return shape;
}

absl::StatusOr<Number> Fold(Operation operation, const Number& a, const Number& b) {
  if (operation == Operation::kDivide) {
    if (As<double>(b) == 0) return Invalid("division by zero");
    return Number(As<double>(a) / As<double>(b));
  }
  if (std::holds_alternative<double>(a) || std::holds_alternative<double>(b)) {
    return FoldAs(operation, As<double>(a), As<double>(b));
  }
  const absl::StatusOr<Number> rough = FoldAs(operation, As<double>(a), As<double>(b));
  if (rough.ok() && std::abs(As<double>(*rough)) > 0x1p100) {
    return Invalid("the integer passes the limit of 2**100; write it as a float");
  }
  ASSIGN_OR_RETURN(const Number exact, FoldAs(operation, As<absl::int128>(a), As<absl::int128>(b)));
  const bool logical = !rough.ok() && operation != Operation::kInvert &&
                       std::holds_alternative<bool>(a) && std::holds_alternative<bool>(b);
  return logical ? Number(As<bool>(exact)) : exact;
}

}  // namespace headrace::gather
