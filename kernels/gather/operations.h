// The one table of element-wise operations. The front end types by it, CUDA prints calls from it,
// and the CPU builds its loops from it.
#pragma once

#include <array>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "kernels/core/dtype.h"

namespace headrace::gather {

// How operands are brought to one dtype, and what dtype comes out.
enum class Typing : uint8_t {
  kCommon,      // NumPy's promotion, and the same out.
  kCounting,    // As kCommon, but bools become int8.
  kDivision,    // As kCommon, but integers become float64.
  kReal,        // Each integer becomes the smallest float that holds it.
  kRounding,    // An integer is its own result.
  kPredicate,   // As kReal; bool out.
  kComparison,  // Exact even across signedness; bool out.
  kSelection,   // A bool, then two operands as kCommon.
};

// Sets of DTypeKind.
inline constexpr unsigned kBools = 1U << static_cast<int>(DTypeKind::kBool);
inline constexpr unsigned kFloats = 1U << static_cast<int>(DTypeKind::kFloat);
inline constexpr unsigned kIntegers =
    1U << static_cast<int>(DTypeKind::kSigned) | 1U << static_cast<int>(DTypeKind::kUnsigned);
inline constexpr unsigned kNumbers = kIntegers | kFloats;
inline constexpr unsigned kAnyKind = kBools | kNumbers;

// X(function in scalar_operations.h, spelling, operands, typing, kinds, cost). The cost is a rough
// size and time, in additions. An operation with no spelling is for the front end's own use.
#define HR_GATHER_OPERATIONS(X)                      \
  X(Positive, "+", 1, kCommon, kNumbers, 1)          \
  X(Negative, "-", 1, kCommon, kNumbers, 1)          \
  X(Add, "+", 2, kCommon, kAnyKind, 1)               \
  X(Subtract, "-", 2, kCommon, kNumbers, 1)          \
  X(Multiply, "*", 2, kCommon, kAnyKind, 1)          \
  X(Divide, "/", 2, kDivision, kFloats, 4)           \
  X(FloorDivide, "//", 2, kCounting, kNumbers, 20)   \
  X(Remainder, "%", 2, kCounting, kNumbers, 20)      \
  X(Power, "**", 2, kCounting, kNumbers, 40)         \
  X(ShiftLeft, "<<", 2, kCounting, kIntegers, 1)     \
  X(ShiftRight, ">>", 2, kCounting, kIntegers, 1)    \
  X(And, "&", 2, kCommon, kBools | kIntegers, 1)     \
  X(Or, "|", 2, kCommon, kBools | kIntegers, 1)      \
  X(Xor, "^", 2, kCommon, kBools | kIntegers, 1)     \
  X(Invert, "~", 1, kCommon, kBools | kIntegers, 1)  \
  X(Less, "<", 2, kComparison, kAnyKind, 1)          \
  X(LessEqual, "<=", 2, kComparison, kAnyKind, 1)    \
  X(Greater, ">", 2, kComparison, kAnyKind, 1)       \
  X(GreaterEqual, ">=", 2, kComparison, kAnyKind, 1) \
  X(Equal, "==", 2, kComparison, kAnyKind, 1)        \
  X(NotEqual, "!=", 2, kComparison, kAnyKind, 1)     \
  X(Where, "where", 3, kSelection, kAnyKind, 1)      \
  X(Minimum, "minimum", 2, kCommon, kAnyKind, 1)     \
  X(Maximum, "maximum", 2, kCommon, kAnyKind, 1)     \
  X(Abs, "abs", 1, kCommon, kAnyKind, 1)             \
  X(Sign, "sign", 1, kCommon, kNumbers, 1)           \
  X(Fmod, "fmod", 2, kCounting, kNumbers, 20)        \
  X(Floor, "floor", 1, kRounding, kFloats, 1)        \
  X(Ceil, "ceil", 1, kRounding, kFloats, 1)          \
  X(Trunc, "trunc", 1, kRounding, kFloats, 1)        \
  X(Round, "round", 1, kRounding, kFloats, 1)        \
  X(IsNan, "isnan", 1, kPredicate, kFloats, 1)       \
  X(IsInf, "isinf", 1, kPredicate, kFloats, 1)       \
  X(IsFinite, "isfinite", 1, kPredicate, kFloats, 1) \
  X(Copysign, "copysign", 2, kReal, kFloats, 1)      \
  X(Sqrt, "sqrt", 1, kReal, kFloats, 4)              \
  X(Exp, "exp", 1, kReal, kFloats, 10)               \
  X(Expm1, "expm1", 1, kReal, kFloats, 10)           \
  X(Log, "log", 1, kReal, kFloats, 10)               \
  X(Log1p, "log1p", 1, kReal, kFloats, 10)           \
  X(Log2, "log2", 1, kReal, kFloats, 10)             \
  X(Log10, "log10", 1, kReal, kFloats, 10)           \
  X(Sin, "sin", 1, kReal, kFloats, 40)               \
  X(Cos, "cos", 1, kReal, kFloats, 40)               \
  X(Tan, "tan", 1, kReal, kFloats, 40)               \
  X(Arcsin, "arcsin", 1, kReal, kFloats, 10)         \
  X(Arccos, "arccos", 1, kReal, kFloats, 10)         \
  X(Arctan, "arctan", 1, kReal, kFloats, 10)         \
  X(Sinh, "sinh", 1, kReal, kFloats, 10)             \
  X(Cosh, "cosh", 1, kReal, kFloats, 10)             \
  X(Tanh, "tanh", 1, kReal, kFloats, 10)             \
  X(Arcsinh, "arcsinh", 1, kReal, kFloats, 10)       \
  X(Arccosh, "arccosh", 1, kReal, kFloats, 10)       \
  X(Arctanh, "arctanh", 1, kReal, kFloats, 10)       \
  X(Erf, "erf", 1, kReal, kFloats, 10)               \
  X(Arctan2, "arctan2", 2, kReal, kFloats, 20)       \
  X(Hypot, "hypot", 2, kReal, kFloats, 20)           \
  X(PowerOfScalar, "", 2, kCommon, kFloats, 10)      \
  X(Quotient, "", 3, kCommon, kIntegers, 1)          \
  X(FromEnd, "", 2, kCommon, kIntegers, 1)           \
  X(Inside, "", 2, kComparison, kIntegers, 1)

enum class Operation : uint8_t {
#define X(function, ...) k##function,
  HR_GATHER_OPERATIONS(X)
#undef X
};

struct OperationInfo {
  Operation operation;
  absl::string_view function;
  absl::string_view spelling;
  int operands;
  Typing typing;
  unsigned kinds;
  int cost;

  constexpr bool Accepts(DType dtype) const {
    if (dtype == DType::kBfloat16) return typing == Typing::kSelection;
    return (kinds >> static_cast<int>(KindOf(dtype)) & 1) != 0;
  }

  constexpr bool GivesBool() const {
    return typing == Typing::kComparison || typing == Typing::kPredicate;
  }
};

inline constexpr std::array kOperations = {
#define X(function, spelling, operands, typing, kinds, cost) \
  OperationInfo{Operation::k##function, #function, spelling, operands, Typing::typing, kinds, cost},
    HR_GATHER_OPERATIONS(X)
#undef X
};

constexpr const OperationInfo& Info(Operation operation) {
  return kOperations[static_cast<int>(operation)];
}

}  // namespace headrace::gather
