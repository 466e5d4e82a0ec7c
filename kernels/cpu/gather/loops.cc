#include "kernels/cpu/gather/loops.h"

#include <cstring>
#include <tuple>
#include <utility>

#include "kernels/core/dispatch.h"
#include "kernels/cpu/gather/vector_math.h"
#include "kernels/gather/scalar_operations.h"
#include "wide_vectors.h"

namespace headrace::cpu {
namespace {

template <auto kFunction, typename Result, typename... Operands>
Loop MapOver(Result (* /*signature*/)(Operands...)) {
  return [](void* result, const void* const* operands, int count) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      const std::tuple from = {static_cast<const Operands*>(operands[kIndex])...};
      WithWideVectors([=, to = static_cast<Result*>(result)] {
        for (int i = 0; i < count; ++i) to[i] = kFunction(std::get<kIndex>(from)[i]...);
      });
    }(std::index_sequence_for<Operands...>());
  };
}

template <auto kFunction>
Loop Map() {
  return MapOver<kFunction>(kFunction);
}

template <typename T>
Loop OperationLoopFor(gather::Operation operation) {
  constexpr unsigned kKind = kIsReal<T> ? gather::kFloats : gather::kIntegers;
  switch (operation) {
#define X(function, ...)                                                       \
  case gather::Operation::k##function:                                         \
    if constexpr ((Info(gather::Operation::k##function).kinds & kKind) != 0) { \
      return Map<gather::function<T>>();                                       \
    }                                                                          \
    break;
    HR_GATHER_OPERATIONS(X)
#undef X
  }
  return nullptr;
}

template <typename T, typename Index>
void Load(void* result, const void* const* operands, int count) {
  const auto* offsets = static_cast<const Index*>(operands[0]);
  const auto* array = static_cast<const T*>(operands[1]);
  T* __restrict const to = static_cast<T*>(result);
  for (int i = 0; i < count; ++i) to[i] = array[offsets[i]];
}

template <typename T>
const void* Spread(void* room, std::span<const Piece> pieces, const void* starts,
                   const void* /*array*/) {
  WithWideVectors([=, start = static_cast<const T*>(starts)]() mutable {
    for (const Piece piece : pieces) {
      T* const to = static_cast<T*>(room) + piece.at;
      T next = *start++;
      const auto rise = static_cast<T>(*start++ - next);
      for (int i = 0; i < piece.count; ++i, next += rise) to[i] = next;
    }
  });
  return room;
}

template <typename T>
void CopyStrided(const T* __restrict from, Int64 stride, int count, T* __restrict to) {
  const auto copy = [&](auto step) {
    for (int i = 0; i < count; ++i) to[i] = from[i * step];
  };
  switch (stride) {  // These strides are those of lanes, and the compiler has shuffles for them.
    case 1: std::memcpy(to, from, count * sizeof(T)); return;
    case 2: return copy(std::integral_constant<Int64, 2>());
    case 4: return copy(std::integral_constant<Int64, 4>());
    case 8: return copy(std::integral_constant<Int64, 8>());
    default: return copy(stride);
  }
}

template <typename T, typename Index>
const void* LoadRamps(void* room, std::span<const Piece> pieces, const void* starts,
                      const void* array) {
  const auto* const offsets = static_cast<const Index*>(starts);
  const auto* const from = static_cast<const T*>(array);
  const auto stride = [=](size_t k) { return Int64{offsets[2 * k + 1]} - offsets[2 * k]; };
  bool adjoin = true;
  for (size_t k = 0; adjoin && k < pieces.size(); ++k) {
    adjoin =
        offsets[2 * k] - pieces[k].at == offsets[0] && (stride(k) == 1 || pieces[k].count == 1);
  }
  if (adjoin) return from + offsets[0];
  for (size_t k = 0; k < pieces.size(); ++k) {  // So that all pieces' misses overlap.
    if (stride(k) == 1) Prefetch(from + offsets[2 * k], pieces[k].count * sizeof(T));
  }
  WithWideVectors([=, to = static_cast<T*>(room)] {
    for (size_t k = 0; k < pieces.size(); ++k) {
      CopyStrided(from + offsets[2 * k], stride(k), pieces[k].count, to + pieces[k].at);
    }
  });
  return room;
}

}  // namespace

Loop OperationLoop(gather::Operation operation, DType dtype) {
  if (const Loop loop = VectorMathLoop(operation, dtype)) return loop;
  return WithElementType(dtype, [&]<typename T>(T) {
    if constexpr (std::is_arithmetic_v<T>) {
      return OperationLoopFor<T>(operation);
    } else {
      return Map<gather::Where<T>>();  // The front end widens these for all else.
    }
  });
}

Loop CastLoop(DType to, DType from) {
  return WithElementType(to, [&]<typename To>(To) {
    return WithElementType(from, []<typename From>(From) { return Map<Convert<To, From>>(); });
  });
}

Loop LoadLoop(DType dtype, DType index_dtype) {
  return WithWordType(SizeOf(dtype), [&]<typename T>(T) {
    return index_dtype == DType::kInt32 ? Loop{Load<T, int32_t>} : Loop{Load<T, Int64>};
  });
}

PieceLoop SpreadLoop(DType dtype) {
  return WithWordType(SizeOf(dtype), []<typename T>(T) { return PieceLoop{Spread<T>}; });
}

PieceLoop RampLoadLoop(DType dtype, DType index_dtype) {
  return WithWordType(SizeOf(dtype), [&]<typename T>(T) {
    return index_dtype == DType::kInt32 ? PieceLoop{LoadRamps<T, int32_t>}
                                        : PieceLoop{LoadRamps<T, Int64>};
  });
}

}  // namespace headrace::cpu
