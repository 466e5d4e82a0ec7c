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
  kDivision,    // As kCommon, but integers become float64.
  kComparison,  // Exact even across signedness; bool out.
  kSelection,   // A bool, then two operands as kCommon.
};

// Sets of DTypeKind.
inline constexpr unsigned kBools = 1U << static_cast<int>(DTypeKind::kBool);
inline constexpr unsigned kFloats = 1U << static_cast<int>(DTypeKind::kFloat);
inline constexpr unsigned kIntegers =
    1U << static_cast<int>(DTypeKind::kSigned) | 1U << static_cast<int>(DTypeKind::kUnsigned);
inline constexpr unsigned kAnyKind = kBools | kIntegers | kFloats;

// X(function in scalar_operations.h, spelling, operands, typing, kinds). An operation with no
// spelling is for the front end's own use.
#define HR_GATHER_OPERATIONS(X)                     \
  X(Positive, "+", 1, kCommon, kIntegers | kFloats) \
  X(Negative, "-", 1, kCommon, kIntegers | kFloats) \
  X(Add, "+", 2, kCommon, kAnyKind)                 \
  X(Subtract, "-", 2, kCommon, kIntegers | kFloats) \
  X(Multiply, "*", 2, kCommon, kAnyKind)            \
  X(Divide, "/", 2, kDivision, kFloats)             \
  X(And, "&", 2, kCommon, kBools | kIntegers)       \
  X(Or, "|", 2, kCommon, kBools | kIntegers)        \
  X(Xor, "^", 2, kCommon, kBools | kIntegers)       \
  X(Invert, "~", 1, kCommon, kBools | kIntegers)    \
  X(Less, "<", 2, kComparison, kAnyKind)            \
  X(LessEqual, "<=", 2, kComparison, kAnyKind)      \
  X(Greater, ">", 2, kComparison, kAnyKind)         \
  X(GreaterEqual, ">=", 2, kComparison, kAnyKind)   \
  X(Equal, "==", 2, kComparison, kAnyKind)          \
  X(NotEqual, "!=", 2, kComparison, kAnyKind)       \
  X(Where, "where", 3, kSelection, kAnyKind)        \
  X(Quotient, "", 2, kCommon, kIntegers)            \
  X(Modulo, "", 2, kCommon, kIntegers)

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

  constexpr bool Accepts(DType dtype) const {
    if (dtype == DType::kBfloat16) return typing == Typing::kSelection;
    return (kinds >> static_cast<int>(KindOf(dtype)) & 1) != 0;
  }
};

inline constexpr std::array kOperations = {
#define X(function, spelling, operands, typing, kinds) \
  OperationInfo{Operation::k##function, #function, spelling, operands, Typing::typing, kinds},
    HR_GATHER_OPERATIONS(X)
#undef X
};

constexpr const OperationInfo& Info(Operation operation) {
  return kOperations[static_cast<int>(operation)];
}

}  // namespace headrace::gather
