// How generated code reaches memory. Only NVRTC compiles this file.
//
// Pointers are left generic: told that some are global, NVRTC 13.0's memory space pass never ends
// on a reduction, and cannot be cancelled.
#pragma once

#include "kernels/gather/job.h"

namespace headrace {

// The hardware has these two conversions.
template <>
inline float Convert<float>(Float16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

template <>
inline Float16 Convert<Float16>(float x) {
  Float16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
}

namespace gather {

template <typename T, int kCount>
struct Lanes {
  T lane[kCount];
};

// The same bytes, aligned so that they move in the fewest instructions.
template <int kBytes>
struct alignas(kBytes < 16 ? kBytes : 16) Packed {
  unsigned word[kBytes / 4];
};

inline unsigned Unsigned(int offset) { return offset; }
inline Uint64 Unsigned(Int64 offset) { return offset; }

// Through the read-only path: no kernel writes an array that it reads.
template <int kBytes>
auto LoadBytes(Uint64 address) {
  Packed < kBytes<4 ? 4 : kBytes> bytes;
  unsigned* const w = bytes.word;
  if constexpr (kBytes == 1) asm("ld.global.nc.u8 %0, [%1];" : "=r"(w[0]) : "l"(address));
  if constexpr (kBytes == 2) asm("ld.global.nc.u16 %0, [%1];" : "=r"(w[0]) : "l"(address));
  if constexpr (kBytes == 4) asm("ld.global.nc.u32 %0, [%1];" : "=r"(w[0]) : "l"(address));
  if constexpr (kBytes == 8) {
    asm("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(address));
  }
#pragma unroll
  for (int i = 0; i < kBytes / 16 * 4; i += 4) {
    asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(w[i]), "=r"(w[i + 1]), "=r"(w[i + 2]), "=r"(w[i + 3])
        : "l"(address + 4 * i));
  }
  return bytes;
}

// The elements from `offset + skipped`, which is a multiple of their number.
template <typename T, int kCount, typename Index>
Lanes<T, kCount> Load(Uint64 array, Index offset, int skipped = 0) {
  const Uint64 address = array + Unsigned(offset) * sizeof(T) + skipped * sizeof(T);
  return BitCast<Lanes<T, kCount>>(LoadBytes<sizeof(T) * kCount>(address));
}

template <typename T, int kWidth, typename Index>
void Store(Uint64 array, Index position, const Lanes<T, kWidth>& lanes) {
  auto* const to = reinterpret_cast<Lanes<T, kWidth>*>(array) + Unsigned(position);
  if constexpr (kWidth > 1 && kWidth != 3 && sizeof(lanes) >= 4) {
    *reinterpret_cast<Packed<sizeof(lanes)>*>(to) = BitCast<Packed<sizeof(lanes)>>(lanes);
  } else {
    *to = lanes;
  }
}

// One copy of a long function, for code that would otherwise hold many.
template <auto kFunction, typename... Operands>
__noinline__ auto Outlined(Operands... operands) {
  return kFunction(operands...);
}

inline void Offer(const Job& job, const Failure& failure) {
  if (!failure.found()) return;
#pragma unroll 1
  for (int word = 0; word < FailureRecord::kWords; ++word) {
    Uint64* const best = &job.failure->words[word];
    const Uint64 offer = FailureRecord::Word(failure, word);
    if (offer > *best) atomicMax(best, offer);
  }
}

}  // namespace gather
}  // namespace headrace
