#include "kernels/gather/folding.h"

#include <algorithm>
#include <optional>

#include "kernels/core/status.h"
#include "kernels/gather/scalar_operations.h"

namespace headrace::gather {
namespace {

using Integer = absl::int128;

template <typename T>
T As(const Number& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number);
}

// The operators that are written alike for integers and floats.
template <typename T>
std::optional<Number> FoldCommon(Operation operation, T a, T b) {
  switch (operation) {
    case Operation::kPositive: return a;
    case Operation::kNegative: return -a;
    case Operation::kAdd: return a + b;
    case Operation::kSubtract: return a - b;
    case Operation::kMultiply: return a * b;
    case Operation::kLess: return a < b;
    case Operation::kLessEqual: return a <= b;
    case Operation::kGreater: return a > b;
    case Operation::kGreaterEqual: return a >= b;
    case Operation::kEqual: return a == b;
    case Operation::kNotEqual: return a != b;
    default: return std::nullopt;
  }
}

std::optional<Number> FoldReals(Operation operation, double a, double b) {
  switch (operation) {
    case Operation::kDivide: return a / b;
    case Operation::kFloorDivide: return FloorDivide(a, b);
    case Operation::kRemainder: return Remainder(a, b);
    case Operation::kPower: return Power(a, b);
    default: return FoldCommon(operation, a, b);
  }
}

// The result must be known to fit.
Number FoldIntegers(Operation operation, Integer a, Integer b) {
  const Integer rest = b == 0 ? 0 : a % b;
  const int shift = static_cast<int>(std::clamp<Integer>(b, 0, kMaxIntegerBits + 1));
  switch (operation) {
    case Operation::kFloorDivide: return b == 0 ? 0 : a / b - int{RoundedUp(rest, b)};
    case Operation::kRemainder: return RoundedUp(rest, b) ? rest + b : rest;
    case Operation::kShiftLeft: return a * (Integer{1} << shift);
    case Operation::kShiftRight: return a >> shift;
    case Operation::kAnd: return a & b;
    case Operation::kOr: return a | b;
    case Operation::kXor: return a ^ b;
    case Operation::kInvert: return ~a;
    case Operation::kPower: {
      // Only 0, 1 and -1 have higher powers that fit, and those repeat.
      Integer product = 1;
      for (Integer i = b > shift ? 2 + b % 2 : b; i > 0; --i) product *= a;
      return product;
    }
    default: return *FoldCommon(operation, a, b);
  }
}

}  // namespace

absl::Status IntegerTooLarge() {
  return Invalid("the integer passes the limit of 2**", kMaxIntegerBits, "; write it as a float");
}

absl::StatusOr<Number> Fold(Operation operation, const Number& a, const Number& b) {
  const auto x = As<double>(a);
  const auto y = As<double>(b);
  std::optional<Number> real = FoldReals(operation, x, y);
  if (std::holds_alternative<double>(a) || std::holds_alternative<double>(b) ||
      operation == Operation::kDivide || (operation == Operation::kPower && y < 0)) {
    // A float may equal an integer's nearest float without being equal to the integer.
    if (Info(operation).GivesBool() && x == y && fabs(x) <= exp2(kMaxIntegerBits) &&
        x == floor(x)) {
      return FoldIntegers(operation, As<Integer>(a), As<Integer>(b));
    }
    if (real.has_value()) return *real;
    return Invalid("'", Info(operation).spelling, "' is not defined for floats");
  }
  if (operation == Operation::kShiftLeft || operation == Operation::kShiftRight) {
    if (y < 0) return Invalid("the shift is ", ToString(b), "; expected 0 or more");
    if (operation == Operation::kShiftLeft) real = x * exp2(y);
  }
  const bool divides = operation == Operation::kFloorDivide || operation == Operation::kRemainder;
  if (!divides && fabs(As<double>(real.value_or(0.0))) >= exp2(kMaxIntegerBits)) {
    return IntegerTooLarge();
  }
  const Number exact = FoldIntegers(operation, As<Integer>(a), As<Integer>(b));
  const bool logical =
      operation == Operation::kAnd || operation == Operation::kOr || operation == Operation::kXor;
  if (logical && std::holds_alternative<bool>(a) && std::holds_alternative<bool>(b)) {
    return Number(As<bool>(exact));
  }
  return exact;
}

}  // namespace headrace::gather
