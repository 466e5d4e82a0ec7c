// The tight loops that the interpreter strings together.
#pragma once

#include "kernels/gather/operations.h"

namespace headrace::cpu {

// Sets `count` elements of `result`, which overlaps no operand.
using Loop = void (*)(void* result, const void* const* operands, int count);

// `dtype` is that of the last operand.
Loop OperationLoop(gather::Operation operation, DType dtype);
Loop CastLoop(DType to, DType from);

// The operands are the offsets and the array.
Loop LoadLoop(DType dtype, DType index_dtype);

// Takes no operands, and goes on as the result's first two elements begin: level, or evenly.
Loop SpreadLoop(DType dtype);

}  // namespace headrace::cpu
