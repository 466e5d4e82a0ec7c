#include "kernels/core/tensor_type.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/core/status.h"

namespace headrace {

std::string ToString(const Shape& shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

absl::StatusOr<int64_t> CountElements(const Shape& sizes) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    if (size < 0) return Invalid("shape ", ToString(sizes), " has a negative size");
    empty |= size == 0;
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxElements)) {
      return Invalid("shape ", ToString(sizes), " is too large; the limit is ", kMaxElements,
                     " elements");
    }
  }
  return empty ? 0 : count;
}

absl::StatusOr<TensorType> TensorType::Make(DType dtype, Shape shape) {
  if (shape.size() > kMaxRank) {
    return Invalid("shape has ", shape.size(), " axes; the limit is ", kMaxRank);
  }
  ASSIGN_OR_RETURN(const int64_t elements, CountElements(shape));
  return TensorType(dtype, std::move(shape), elements);
}

absl::StatusOr<TensorType> TensorType::Reshaped(Shape shape) const {
  const Shape asked = shape;
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    ASSIGN_OR_RETURN(const TensorType others, Make(dtype_, shape));
    if (others.elements_ > 0) *open = elements_ / others.elements_;
  }
  ASSIGN_OR_RETURN(TensorType type, Make(dtype_, std::move(shape)));
  if (type.elements_ != elements_) {
    return Invalid("cannot reshape ", headrace::ToString(shape_), " into ",
                   headrace::ToString(asked));
  }
  return type;
}

std::string TensorType::ToString() const {
  return absl::StrCat(Name(dtype_), " ", headrace::ToString(shape_));
}

}  // namespace headrace
