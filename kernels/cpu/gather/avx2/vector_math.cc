#include "kernels/cpu/gather/vector_math.h"

#include <cstring>
#include <type_traits>

namespace headrace::cpu {

using Floats = float __attribute__((vector_size(32)));
using Doubles = double __attribute__((vector_size(32)));
template <typename T>
using Vector = std::conditional_t<kSame<T, float>, Floats, Doubles>;

// X(operation, type, its AVX2 form by the x86-64 vector function ABI). glibc promises 4 ulp, which
// is all that we allow, so those that stray beyond 2.5 are left out.
#define HR_VECTOR_MATH(X)              \
  X(Exp, float, "_ZGVdN8v_expf")       \
  X(Expm1, float, "_ZGVdN8v_expm1f")   \
  X(Log1p, float, "_ZGVdN8v_log1pf")   \
  X(Log2, float, "_ZGVdN8v_log2f")     \
  X(Log10, float, "_ZGVdN8v_log10f")   \
  X(Sin, float, "_ZGVdN8v_sinf")       \
  X(Cos, float, "_ZGVdN8v_cosf")       \
  X(Arccos, float, "_ZGVdN8v_acosf")   \
  X(Arctan, float, "_ZGVdN8v_atanf")   \
  X(Sinh, float, "_ZGVdN8v_sinhf")     \
  X(Cosh, float, "_ZGVdN8v_coshf")     \
  X(Tanh, float, "_ZGVdN8v_tanhf")     \
  X(Arcsinh, float, "_ZGVdN8v_asinhf") \
  X(Arccosh, float, "_ZGVdN8v_acoshf") \
  X(Arctanh, float, "_ZGVdN8v_atanhf") \
  X(Erf, float, "_ZGVdN8v_erff")       \
  X(Log, double, "_ZGVdN4v_log")       \
  X(Log1p, double, "_ZGVdN4v_log1p")   \
  X(Log2, double, "_ZGVdN4v_log2")     \
  X(Log10, double, "_ZGVdN4v_log10")   \
  X(Arcsin, double, "_ZGVdN4v_asin")   \
  X(Arccos, double, "_ZGVdN4v_acos")   \
  X(Arctan, double, "_ZGVdN4v_atan")   \
  X(Sinh, double, "_ZGVdN4v_sinh")     \
  X(Cosh, double, "_ZGVdN4v_cosh")     \
  X(Tanh, double, "_ZGVdN4v_tanh")     \
  X(Arcsinh, double, "_ZGVdN4v_asinh") \
  X(Arctanh, double, "_ZGVdN4v_atanh")

#define X(name, T, symbol) [[gnu::target("avx2")]] Vector<T> Vector##name(Vector<T>) asm(symbol);
HR_VECTOR_MATH(X)
#undef X

namespace {

// The last few elements go through the vector function too, as the scalar one rounds otherwise.
template <typename T, Vector<T> (*kFunction)(Vector<T>)>
[[gnu::target("avx2")]] void Map(void* result, const void* const* operands, int count) {
  const auto* from = static_cast<const char*>(operands[0]);
  auto* to = static_cast<char*>(result);
  size_t bytes = count * sizeof(T);
  Vector<T> x;
  for (; bytes >= sizeof(x); bytes -= sizeof(x), from += sizeof(x), to += sizeof(x)) {
    std::memcpy(&x, from, sizeof(x));
    x = kFunction(x);
    std::memcpy(to, &x, sizeof(x));
  }
  if (bytes == 0) return;
  Vector<T> last = Vector<T>{} + 1;
  std::memcpy(&last, from, bytes);
  last = kFunction(last);
  std::memcpy(to, &last, bytes);
}

}  // namespace

Loop VectorMathLoop(gather::Operation operation, DType dtype) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
#define X(name, T, symbol)                                                     \
  if (operation == gather::Operation::k##name && SizeOf(dtype) == sizeof(T)) { \
    return Map<T, Vector##name>;                                               \
  }
  HR_VECTOR_MATH(X)
#undef X
  return nullptr;
}

}  // namespace headrace::cpu
