// The C++ types of elements, and conversions between them.
//
// NVRTC compiles this file too, and finds no standard headers: it includes nothing.
#pragma once

namespace headrace {

using Int64 = long long;            // NOLINT(google-runtime-int)
using Uint64 = unsigned long long;  // NOLINT(google-runtime-int)

// Any byte may arrive as a bool, so memory holds this and never a C++ bool.
struct Bool {
  unsigned char byte;
};
struct Float16 {
  unsigned short bits;  // NOLINT(google-runtime-int)
};
struct Bfloat16 {
  unsigned short bits;  // NOLINT(google-runtime-int)
};

template <typename A, typename B>
inline constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

template <typename T>
inline constexpr bool kIsHalf = kSame<T, Float16> || kSame<T, Bfloat16>;
template <typename T>
inline constexpr bool kIsReal = kSame<T, float> || kSame<T, double>;
template <typename T>
inline constexpr bool kIsSigned = static_cast<T>(-1) < static_cast<T>(0);

// The low bytes of `from`, as a To.
template <typename To, typename From>
HR_PORTABLE inline To BitCast(From from) {
  static_assert(sizeof(To) <= sizeof(From));
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

HR_PORTABLE inline float Widen(Bfloat16 x) { return BitCast<float>(unsigned{x.bits} << 16); }

HR_PORTABLE inline float Widen(Float16 x) {
  const unsigned sign = (x.bits & 0x8000U) << 16;
  const unsigned magnitude = (x.bits & 0x7fffU) << 13;
  const unsigned finite = BitCast<unsigned>(BitCast<float>(magnitude) * 0x1p112F);
  return BitCast<float>(sign | (magnitude >= 0x0f800000U ? magnitude | 0x7f800000U : finite));
}

// Rounds to the nearest 16-bit float with `Fraction` fraction bits, ties to even, in one step.
template <int Fraction>
HR_PORTABLE inline unsigned NarrowBits(double x) {
  constexpr int kBias = (1 << (14 - Fraction)) - 1;
  constexpr int kDropped = 52 - Fraction;
  constexpr Uint64 kInfinity = Uint64{2 * kBias + 1} << Fraction;
  const Uint64 magnitude = BitCast<Uint64>(x) & ~Uint64{0} >> 1;
  Uint64 bits = 0;
  if (magnitude > Uint64{0x7ff} << 52) {
    bits = kInfinity | 1 << (Fraction - 1);
  } else if (magnitude < Uint64{1024 - kBias} << 52) {
    // Adding a number whose last place is the smallest subnormal makes the hardware round.
    constexpr Uint64 kShifter = Uint64{1024 - kBias + kDropped} << 52;
    bits = BitCast<Uint64>(BitCast<double>(magnitude) + BitCast<double>(kShifter)) - kShifter;
  } else {
    const Uint64 half = (Uint64{1} << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1);
    bits = (magnitude - (Uint64{1023 - kBias} << 52) + half) >> kDropped;
    if (bits > kInfinity) bits = kInfinity;
  }
  return static_cast<unsigned>(bits | (BitCast<Uint64>(x) >> 48 & 0x8000U));
}

// NumPy's astype, except that a float saturates on its way to an integer and NaN gives 0.
template <typename To, typename From>
HR_PORTABLE inline To Convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<From, Bool>) {
    return Convert<To>(static_cast<int>(x.byte != 0));
  } else if constexpr (kIsHalf<From>) {
    return Convert<To>(Widen(x));
  } else if constexpr (kSame<To, Bool>) {
    return {x != 0};
  } else if constexpr (kIsHalf<To>) {
    constexpr int kFraction = kSame<To, Float16> ? 10 : 7;
    return {static_cast<decltype(To::bits)>(NarrowBits<kFraction>(static_cast<double>(x)))};
  } else if constexpr (kIsReal<From> && !kIsReal<To>) {
    constexpr int kBits = 8 * sizeof(To) - kIsSigned<To>;
    constexpr To kMax = static_cast<To>(~Uint64{0} >> (64 - kBits));
    constexpr To kMin = static_cast<To>(~kMax);
    if (x != x) return 0;
    if (x >= static_cast<From>(kMax)) return kMax;
    return x <= static_cast<From>(kMin) ? kMin : static_cast<To>(x);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

}  // namespace headrace
