#include "kernels/cpu/gather/vector_math.h"

namespace headrace::cpu {

Loop VectorMathLoop(gather::Operation /*operation*/, DType /*dtype*/) { return nullptr; }

}  // namespace headrace::cpu
