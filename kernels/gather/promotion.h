// NumPy 2's rules for the dtype and shape of a result.
#pragma once

#include "kernels/core/number.h"
#include "kernels/core/tensor_type.h"

namespace headrace::gather {

struct OperandType {
  DType dtype;
  bool weak = false;  // A plain number, which takes the dtype of an array of its kind.
};

OperandType WeakType(const Number& number);
OperandType Promote(OperandType a, OperandType b);
DType SmallestFloatFor(DType dtype);

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

}  // namespace headrace::gather
