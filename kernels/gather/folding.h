// Operators on plain numbers, which give plain numbers, as in Python.
#pragma once

#include "kernels/core/number.h"
#include "kernels/gather/operations.h"

namespace headrace::gather {

// Plain integers stay below 2 to this power.
inline constexpr int kMaxIntegerBits = 100;
absl::Status IntegerTooLarge();

// A unary operator ignores `b`. Division by zero gives what it does in NumPy.
absl::StatusOr<Number> Fold(Operation operation, const Number& a, const Number& b);

}  // namespace headrace::gather
