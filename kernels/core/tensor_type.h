// Shapes, and sizes that cannot overflow.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "kernels/core/dtype.h"

namespace headrace {

inline constexpr int kMaxRank = 8;

// Far past any memory, and low enough that sums of byte counts stay within int64_t.
inline constexpr int64_t kMaxElements = int64_t{1} << 44;

using Shape = absl::InlinedVector<int64_t, 4>;

// NumPy's spelling: "(2, 3)", "(5,)", "()".
std::string ToString(const Shape& shape);

// The product of `sizes`, or an error if one is negative or the others pass kMaxElements.
absl::StatusOr<int64_t> CountElements(const Shape& sizes);

template <typename T>
HR_PORTABLE constexpr T CeilDiv(T count, std::type_identity_t<T> step) {
  return (count + step - 1) / step;
}

template <typename T>
HR_PORTABLE constexpr T RoundUp(T count, std::type_identity_t<T> step) {
  return CeilDiv(count, step) * step;
}

// A dtype and a shape that are within the limits above.
class TensorType {
 public:
  static absl::StatusOr<TensorType> Make(DType dtype, Shape shape);

  // The same elements in `shape`, where one entry may be -1 for whatever is left.
  absl::StatusOr<TensorType> Reshaped(Shape shape) const;

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t elements() const { return elements_; }
  int64_t bytes() const { return elements_ * SizeOf(dtype_); }

  // "float32 (2, 3)".
  std::string ToString() const;

  bool operator==(const TensorType&) const = default;

 private:
  TensorType(DType dtype, Shape shape, int64_t elements)
      : dtype_(dtype), shape_(std::move(shape)), elements_(elements) {}

  DType dtype_;
  Shape shape_;
  int64_t elements_;
};

}  // namespace headrace
