// Loads into shared memory that take no register while they are in flight.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <nv/target>

namespace headrace::cuda {

// Starts to copy one element if `wanted`, and otherwise to clear it without reading `from`. Unlike
// __pipeline_memcpy_async it needs no branch for that; it is committed and waited for the same way.
template <typename T>
__device__ void CopyOrClear(T* to, const T* from, bool wanted) {
  NV_IF_ELSE_TARGET(
      NV_PROVIDES_SM_80,
      (asm volatile("{ .reg .pred clear; setp.eq.u32 clear, %3, 0;"
                    "cp.async.ca.shared.global [%0], [%1], %2, clear; }" ::"r"(
                        static_cast<unsigned>(__cvta_generic_to_shared(to))),
                    "l"(from), "n"(sizeof(T)), "r"(static_cast<unsigned>(wanted)) : "memory");),
      (*to = wanted ? *from : 0;))
}

}  // namespace headrace::cuda
