// Transcendental functions from glibc's vector library, where there is one.
#pragma once

#include "kernels/cpu/gather/loops.h"

namespace headrace::cpu {

// Null if this machine has none for the operation.
Loop VectorMathLoop(gather::Operation operation, DType dtype);

}  // namespace headrace::cpu
