// What each operation does to single elements, on every back end. NVRTC compiles this file too.
//
// T is a built-in integer, float or double: the front end widens bools and float16 first.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): NVRTC has these names, but no std.

#include "kernels/core/scalar.h"

namespace headrace::gather {

// The type in which to do arithmetic on a T, so that integers wrap around.
template <typename T>
auto Wrapping(T x) {
  if constexpr (kIsReal<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<Uint64>(x);
  } else {
    return Convert<unsigned>(x);
  }
}

// clang-format off
template <typename T> T Positive(T a) { return a; }
template <typename T> T Negative(T a) { return static_cast<T>(-Wrapping(a)); }
template <typename T> T Add(T a, T b) { return static_cast<T>(Wrapping(a) + Wrapping(b)); }
template <typename T> T Subtract(T a, T b) { return static_cast<T>(Wrapping(a) - Wrapping(b)); }
template <typename T> T Multiply(T a, T b) { return static_cast<T>(Wrapping(a) * Wrapping(b)); }
template <typename T> T Divide(T a, T b) { return a / b; }

template <typename T> T And(T a, T b) { return static_cast<T>(a & b); }
template <typename T> T Or(T a, T b) { return static_cast<T>(a | b); }
template <typename T> T Xor(T a, T b) { return static_cast<T>(a ^ b); }
template <typename T> T Invert(T a) { return static_cast<T>(~a); }

template <typename T> Bool Less(T a, T b) { return {a < b}; }
template <typename T> Bool LessEqual(T a, T b) { return {a <= b}; }
template <typename T> Bool Greater(T a, T b) { return {a > b}; }
template <typename T> Bool GreaterEqual(T a, T b) { return {a >= b}; }
template <typename T> Bool Equal(T a, T b) { return {a == b}; }
template <typename T> Bool NotEqual(T a, T b) { return {a != b}; }
template <typename T> Bool IsNan(T a) { return {a != a}; }
template <typename T> Bool IsInf(T a) { return {static_cast<bool>(isinf(a))}; }
template <typename T> Bool IsFinite(T a) { return {static_cast<bool>(isfinite(a))}; }

template <typename T> T Where(Bool condition, T a, T b) { return condition.byte != 0 ? a : b; }
template <typename T> T Minimum(T a, T b) { return ((a < b) | (a != a)) ? a : b; }
template <typename T> T Maximum(T a, T b) { return ((a > b) | (a != a)) ? a : b; }
template <typename T> T Sign(T a) { return a != a ? a : static_cast<T>((a > 0) - (a < 0)); }

template <typename T> T Floor(T a) { return floor(a); }
template <typename T> T Ceil(T a) { return ceil(a); }
template <typename T> T Trunc(T a) { return trunc(a); }
template <typename T> T Round(T a) { return rint(a); }
template <typename T> T Sqrt(T a) { return sqrt(a); }
template <typename T> T Exp(T a) { return exp(a); }
template <typename T> T Expm1(T a) { return expm1(a); }
template <typename T> T Log(T a) { return log(a); }
template <typename T> T Log1p(T a) { return log1p(a); }
template <typename T> T Log2(T a) { return log2(a); }
template <typename T> T Log10(T a) { return log10(a); }
template <typename T> T Sin(T a) { return sin(a); }
template <typename T> T Cos(T a) { return cos(a); }
template <typename T> T Tan(T a) { return tan(a); }
template <typename T> T Arcsin(T a) { return asin(a); }
template <typename T> T Arccos(T a) { return acos(a); }
template <typename T> T Arctan(T a) { return atan(a); }
template <typename T> T Sinh(T a) { return sinh(a); }
template <typename T> T Cosh(T a) { return cosh(a); }
template <typename T> T Tanh(T a) { return tanh(a); }
template <typename T> T Arcsinh(T a) { return asinh(a); }
template <typename T> T Arccosh(T a) { return acosh(a); }
template <typename T> T Arctanh(T a) { return atanh(a); }
template <typename T> T Erf(T a) { return erf(a); }
template <typename T> T Arctan2(T a, T b) { return atan2(a, b); }
template <typename T> T Hypot(T a, T b) { return hypot(a, b); }
template <typename T> T Copysign(T a, T b) { return copysign(a, b); }

// An index that may count from the end of an axis, and whether one lies on it.
template <typename T> T FromEnd(T index, T size) { return index < 0 ? Add(index, size) : index; }
template <typename T> Bool Inside(T index, T size) { return {Wrapping(index) < Wrapping(size)}; }
// clang-format on

// Divides a number below 2^31 by the divisor for which `multiplier` and `shift` were made.
template <typename T>
T Quotient(T a, T multiplier, T shift) {
  return static_cast<T>(static_cast<Uint64>(Wrapping(a)) * Wrapping(multiplier) >> shift);
}

template <typename T>
T Abs(T a) {
  if constexpr (kIsReal<T>) {
    return fabs(a);
  } else {
    return a < 0 ? Negative(a) : a;
  }
}

template <typename T>
T ShiftLeft(T a, T b) {
  return Wrapping(b) < 8 * sizeof(T) ? static_cast<T>(Wrapping(a) << b) : T{0};
}

template <typename T>
T ShiftRight(T a, T b) {
  return static_cast<T>(Wrapping(b) < 8 * sizeof(T) ? a >> b : (a < 0 ? -1 : 0));
}

// Takes the sign of `a`.
template <typename T>
T Fmod(T a, T b) {
  if constexpr (kIsReal<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (b < 0 && b + 1 == 0) ? T{0} : static_cast<T>(a % b);
  }
}

// Whether a division that left `rest` was rounded up.
template <typename T>
bool RoundedUp(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

// Takes the sign of `b`.
template <typename T>
T Remainder(T a, T b) {
  const T rest = Fmod(a, b);
  if constexpr (kIsReal<T>) {
    if (rest == 0) return copysign(rest, b);
  }
  return RoundedUp(rest, b) ? Add(rest, b) : rest;
}

template <typename T>
T FloorDivide(T a, T b) {
  const T rest = Fmod(a, b);
  if constexpr (kIsReal<T>) {
    if (b == 0) return a / b;
    // This is a whole number but for rounding, and agrees with Remainder where a / b would not.
    const T nearly = (a - rest) / b - static_cast<T>(RoundedUp(rest, b));
    if (nearly == 0) return copysign(T{0}, a / b);
    const T below = floor(nearly);
    return nearly - below > T{0.5} ? below + 1 : below;
  } else {
    if (b == 0) return 0;
    return b < 0 && b + 1 == 0 ? Negative(a) : static_cast<T>(a / b - RoundedUp(rest, b));
  }
}

template <typename T, typename Unsigned>
T RepeatedProduct(T base, Unsigned exponent) {
  T product = exponent % 2 != 0 ? base : T{1};
  while ((exponent /= 2) != 0) {
    base = Multiply(base, base);
    if (exponent % 2 != 0) product = Multiply(product, base);
  }
  return product;
}

template <typename T>
__attribute__((noinline)) T Power(T a, T b) {
  if constexpr (kIsReal<T>) {
    return pow(a, b);
  } else {
    return RepeatedProduct(a, Wrapping(b));
  }
}

// For an exponent that all elements share, so that they all take the same branch.
template <typename T>
T PowerOfScalar(T a, T b) {
  if (b == 2) return a * a;
  if (b == T{0.5}) return sqrt(a);
  if (b == -1) return 1 / a;
  // Within these bounds a product in double is good to 4 ulp of T.
  constexpr T kLowest = sizeof(T) == 4 ? -64 : 0;
  constexpr T kHighest = sizeof(T) == 4 ? 64 : 4;
  if (b != floor(b) || b < kLowest || b > kHighest) return Power(a, b);
  const double product = RepeatedProduct<double>(a, static_cast<unsigned>(fabs(b)));
  return static_cast<T>(b < 0 ? 1 / product : product);
}

}  // namespace headrace::gather
