#include "kernels/cpu/gather/loops.h"

#include <tuple>
#include <utility>

#include "kernels/core/dispatch.h"
#include "kernels/gather/scalar_operations.h"

namespace headrace::cpu {
namespace {

template <auto kFunction, typename Result, typename... Operands>
Loop MapOver(Result (* /*signature*/)(Operands...)) {
  return [](void* result, const void* const* operands, int count) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      const std::tuple from = {static_cast<const Operands*>(operands[kIndex])...};
      Result* __restrict const to = static_cast<Result*>(result);
      for (int i = 0; i < count; ++i) to[i] = kFunction(std::get<kIndex>(from)[i]...);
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
void Spread(void* result, const void* const* /*operands*/, int count) {
  if (count <= 2) return;
  T* const to = static_cast<T*>(result);
  T next = to[0];
  const auto rise = static_cast<T>(to[1] - next);
  for (int i = 0; i < count; ++i, next += rise) to[i] = next;
}

}  // namespace

Loop OperationLoop(gather::Operation operation, DType dtype) {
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

Loop SpreadLoop(DType dtype) {
  return WithWordType(SizeOf(dtype), []<typename T>(T) { return Loop{Spread<T>}; });
}

}  // namespace headrace::cpu
