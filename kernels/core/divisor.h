// Division by a number that is fixed for a whole launch.
#pragma once

#include <bit>
#include <cstdint>

namespace headrace {

// Divides numbers below 2^31 with one multiplication and one shift.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(static_cast<uint32_t>(value)),
        shift_(31 + std::bit_width(value_ - 1)),
        multiplier_(static_cast<uint32_t>(((uint64_t{1} << shift_) + value_ - 1) / value_)) {}

  HR_PORTABLE int value() const { return static_cast<int>(value_); }

  HR_PORTABLE int Divide(int n) const {
    return static_cast<int>(uint64_t{static_cast<uint32_t>(n)} * multiplier_ >> shift_);
  }

  // Returns n % value and leaves n / value in `n`: peels the last coordinate off a flat position.
  HR_PORTABLE int Peel(int& n) const {
    const int whole = n;
    n = Divide(whole);
    return whole - n * value();
  }

 private:
  uint32_t value_ = 1;
  uint32_t shift_ = 31;
  uint32_t multiplier_ = uint32_t{1} << 31;
};

}  // namespace headrace
