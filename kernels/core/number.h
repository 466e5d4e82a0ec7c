// Numbers that have no dtype until they meet an array, like Python's in NumPy.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "kernels/core/dtype.h"

namespace headrace {

using Number = std::variant<absl::int128, double, bool>;

std::string ToString(const Number& number);

// The bits of `number` as an element of `dtype`, in the low bytes. Floats round. An integer or
// bool dtype takes only a value that it holds exactly.
absl::StatusOr<uint64_t> ElementBits(const Number& number, DType dtype);

}  // namespace headrace
