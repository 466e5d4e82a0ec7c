#include "kernels/core/number.h"

#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"
#include "kernels/core/dispatch.h"
#include "kernels/core/status.h"

namespace headrace {
namespace {

template <typename From>
uint64_t ConvertedBits(From value, DType dtype) {
  return WithElementType(dtype, [&]<typename To>(To) {
    const To element = Convert<To>(value);
    uint64_t bits = 0;
    std::memcpy(&bits, &element, sizeof(element));
    return bits;
  });
}

}  // namespace

std::string ToString(const Number& number) {
  if (const bool* flag = std::get_if<bool>(&number)) return *flag ? "True" : "False";
  if (const double* real = std::get_if<double>(&number)) return absl::StrCat(*real);
  return absl::StrFormat("%d", std::get<absl::int128>(number));
}

absl::StatusOr<uint64_t> ElementBits(const Number& number, DType dtype) {
  const double real = std::visit([](auto value) { return static_cast<double>(value); }, number);
  if (IsFloat(dtype)) return ConvertedBits(real, dtype);

  const bool is_signed = KindOf(dtype) == DTypeKind::kSigned;
  const int bits = dtype == DType::kBool ? 1 : 8 * SizeOf(dtype) - static_cast<int>(is_signed);
  const absl::int128 max = (absl::int128{1} << bits) - 1;
  const absl::int128 min = is_signed ? -max - 1 : 0;
  if (std::abs(real) <= 0x1p64 && real == std::trunc(real)) {
    const auto whole = std::visit([](auto value) { return absl::int128(value); }, number);
    if (min <= whole && whole <= max) return ConvertedBits(absl::Int128Low64(whole), dtype);
  }
  return Invalid(ToString(number), " does not fit ", Name(dtype), ", which holds the integers ",
                 ToString(min), " to ", ToString(max));
}

}  // namespace headrace
