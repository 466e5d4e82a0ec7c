// What each operation does to single elements, on every back end.
//
// NVRTC compiles this file after kernels/core/scalar.h, so it includes nothing itself.
#pragma once

namespace headrace::gather {

// The type in which NumPy does arithmetic on a T, which for integers wraps around.
template <typename T>
HR_PORTABLE inline auto Arithmetic(T x) {
  if constexpr (kIsHalf<T>) {
    return Widen(x);
  } else if constexpr (kIsReal<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<Uint64>(x);
  } else {
    return Convert<unsigned>(x);
  }
}

// A built-in type that orders as T does.
template <typename T>
HR_PORTABLE inline auto Ordered(T x) {
  if constexpr (kIsHalf<T> || kSame<T, Bool>) {
    return Arithmetic(x);
  } else {
    return x;
  }
}

// clang-format off
template <typename T> HR_PORTABLE T Positive(T a) { return a; }
template <typename T> HR_PORTABLE T Negative(T a) { return Convert<T>(-Arithmetic(a)); }
template <typename T> HR_PORTABLE T Add(T a, T b) { return Convert<T>(Arithmetic(a) + Arithmetic(b)); }
template <typename T> HR_PORTABLE T Subtract(T a, T b) { return Convert<T>(Arithmetic(a) - Arithmetic(b)); }
template <typename T> HR_PORTABLE T Multiply(T a, T b) { return Convert<T>(Arithmetic(a) * Arithmetic(b)); }
template <typename T> HR_PORTABLE T Divide(T a, T b) { return Convert<T>(Arithmetic(a) / Arithmetic(b)); }

template <typename T> HR_PORTABLE T And(T a, T b) { return Convert<T>(Arithmetic(a) & Arithmetic(b)); }
template <typename T> HR_PORTABLE T Or(T a, T b) { return Convert<T>(Arithmetic(a) | Arithmetic(b)); }
template <typename T> HR_PORTABLE T Xor(T a, T b) { return Convert<T>(Arithmetic(a) ^ Arithmetic(b)); }
template <typename T> HR_PORTABLE T Invert(T a) { return Xor(a, Convert<T>(-1)); }

template <typename T> HR_PORTABLE Bool Less(T a, T b) { return {Ordered(a) < Ordered(b)}; }
template <typename T> HR_PORTABLE Bool LessEqual(T a, T b) { return {Ordered(a) <= Ordered(b)}; }
template <typename T> HR_PORTABLE Bool Greater(T a, T b) { return Less(b, a); }
template <typename T> HR_PORTABLE Bool GreaterEqual(T a, T b) { return LessEqual(b, a); }
template <typename T> HR_PORTABLE Bool Equal(T a, T b) { return {Ordered(a) == Ordered(b)}; }
template <typename T> HR_PORTABLE Bool NotEqual(T a, T b) { return {Ordered(a) != Ordered(b)}; }

template <typename T> HR_PORTABLE T Where(Bool condition, T a, T b) { return condition.byte != 0 ? a : b; }

// For positions and indices, with b > 0.
template <typename T> HR_PORTABLE T Quotient(T a, T b) { return static_cast<T>(a / b); }
template <typename T> HR_PORTABLE T Modulo(T a, T b) { return static_cast<T>(a % b < 0 ? a % b + b : a % b); }
// clang-format on

// The first index of an item that was out of range, kept so that any thread can offer one with
// atomic maxima alone: each word holds the index's rank, inverted, above a quarter of its value.
// All zero means none.
struct BadIndex {
  static constexpr int kPositionBits = 38;

  Uint64 words[4];

  // `site` tells the expression's indices apart, and `position` is row-major within that one.
  HR_PORTABLE static Uint64 Word(int word, int site, Int64 position, Int64 value) {
    const Uint64 rank = static_cast<Uint64>(site) << kPositionBits | static_cast<Uint64>(position);
    return ~rank << 16 | (static_cast<Uint64>(value) >> 16 * word & 0xffff);
  }

  HR_PORTABLE bool found() const { return words[0] != 0; }
  HR_PORTABLE int site() const { return static_cast<int>(~words[0] >> (16 + kPositionBits)); }
  HR_PORTABLE Int64 position() const {
    return static_cast<Int64>(~words[0] >> 16 & ((Uint64{1} << kPositionBits) - 1));
  }
  HR_PORTABLE Uint64 value() const {
    Uint64 bits = 0;
    for (int word = 0; word < 4; ++word) bits |= (words[word] & 0xffff) << 16 * word;
    return bits;
  }
};

}  // namespace headrace::gather
