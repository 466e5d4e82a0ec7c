#include <cmath>
#include <random>

#include "kernels/core/divisor.h"
#include "kernels/core/scalar.h"
#include "kernels/core/tensor_type.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

TEST(TensorType, RefusesSizesThatAreNegativeOrOverflow) {
  EXPECT_THAT(TensorType::Make(DType::kInt8, {2, -1}), IsInvalid("negative"));
  EXPECT_THAT(TensorType::Make(DType::kInt8, {int64_t{1} << 32, int64_t{1} << 32}),
              IsInvalid("too large"));
  EXPECT_THAT(TensorType::Make(DType::kInt8, {0, INT64_MAX}), IsInvalid("too large"));
  EXPECT_THAT(TensorType::Make(DType::kInt8, Shape(9, 1)), IsInvalid("9 axes"));
}

TEST(TensorType, ReshapesWithOneOpenSize) {
  const TensorType type = Must(TensorType::Make(DType::kFloat32, {4, 6}));
  EXPECT_EQ(Must(type.Reshaped({-1, 8})).shape(), Shape({3, 8}));
  EXPECT_THAT(type.Reshaped({-1, 5}), IsInvalid("cannot reshape (4, 6) into (-1, 5)"));
}

TEST(Divisor, AgreesWithDivision) {
  std::mt19937 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const int divisor = std::max(static_cast<int>(random() >> (1 + i % 31)), 1);
    for (const int n :
         {static_cast<int>(random() >> 1), INT32_MAX, INT32_MAX / divisor * divisor - 1}) {
      ASSERT_EQ(Divisor(divisor).Divide(n), n / divisor) << n << " / " << divisor;
    }
  }
}

TEST(Convert, RoundsToTheNearestFloat16WithTiesToEven) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double low = Widen(Float16{bits});
    const double middle = (low + Widen(Float16{static_cast<uint16_t>(bits + 1)})) / 2;
    ASSERT_EQ(Convert<Float16>(-low).bits, bits | 0x8000);
    ASSERT_EQ(Convert<Float16>(middle).bits, bits + bits % 2);
    ASSERT_EQ(Convert<Float16>(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(Widen(Float16{1}), 0x1p-24F);
  EXPECT_EQ(Widen(Convert<Float16>(65520.0)), INFINITY);
  EXPECT_TRUE(std::isnan(Widen(Convert<Bfloat16>(NAN))));
}

TEST(Convert, SaturatesFloatsOnTheirWayToIntegers) {
  EXPECT_EQ(Convert<int32_t>(1e30F), INT32_MAX);
  EXPECT_EQ(Convert<Int64>(-1e30), INT64_MIN);
  EXPECT_EQ(Convert<uint8_t>(-3.0), 0);
  EXPECT_EQ(Convert<int16_t>(NAN), 0);
}

}  // namespace
}  // namespace headrace::testing
