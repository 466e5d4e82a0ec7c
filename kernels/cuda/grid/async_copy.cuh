// What the blocked sweeps need to fetch their rows in few instructions.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <nv/target>

namespace headrace::cuda {

// Starts to copy one element, or if `wanted` is 0 to clear it without reading `from`. It is waited
// for like __pipeline_memcpy_async, which would need a branch for that choice.
template <typename T>
__device__ void CopyOrClear(T* to, const T* from, unsigned wanted) {
  NV_IF_ELSE_TARGET(NV_PROVIDES_SM_80,
                    (asm volatile("{ .reg .pred clear; setp.eq.u32 clear, %3, 0;"
                                  "cp.async.ca.shared.global [%0], [%1], %2, clear; }" ::"r"(
                                      static_cast<unsigned>(__cvta_generic_to_shared(to))),
                                  "l"(from), "n"(sizeof(T)), "r"(wanted) : "memory");),
                    (*to = wanted != 0 ? *from : 0;))
}

// `value`, with its origin hidden. The compiler then keeps it in a register and adds to it, where
// it would otherwise work each address and test out afresh.
__device__ inline int Opaque(int value) {
  asm("" : "+r"(value));
  return value;
}

template <typename T>
__device__ T* Opaque(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

}  // namespace headrace::cuda
