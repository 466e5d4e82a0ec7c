// NumPy 2's rules for the dtype and shape of a result, and Python's for plain numbers.
#pragma once

#include "kernels/core/number.h"
#include "kernels/core/tensor_type.h"
#include "kernels/gather/operations.h"

namespace headrace::gather {

struct OperandType {
  DType dtype;
  bool weak = false;  // A plain number, which takes the dtype of an array of its kind.
};

OperandType WeakType(const Number& number);
OperandType Promote(OperandType a, OperandType b);

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

// An operator on plain numbers. A unary one ignores `b`.
absl::StatusOr<Number> Fold(Operation operation, const Number& a, const Number& b);

}  // namespace headrace::gather
