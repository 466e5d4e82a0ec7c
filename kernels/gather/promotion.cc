#include "kernels/gather/promotion.h"

#include <algorithm>

#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

int Category(DType dtype) { return IsFloat(dtype) ? 2 : static_cast<int>(IsInteger(dtype)); }

// Whether every value of `from` is one of `to`; NumPy lets float64 stand for any integer.
bool Holds(DType to, DType from) {
  if (to == from || from == DType::kBool || to == DType::kFloat64) return true;
  if (to == DType::kBfloat16 || Category(to) < Category(from)) return false;
  if (KindOf(to) == DTypeKind::kUnsigned && KindOf(from) == DTypeKind::kSigned) return false;
  return SizeOf(to) > SizeOf(from);
}

}  // namespace

OperandType WeakType(const Number& number) {
  if (std::holds_alternative<bool>(number)) return {DType::kBool, true};
  if (std::holds_alternative<double>(number)) return {DType::kFloat64, true};
  return {std::get<absl::int128>(number) > INT64_MAX ? DType::kUint64 : DType::kInt64, true};
}

OperandType Promote(OperandType a, OperandType b) {
  if (a.weak != b.weak) {
    if (a.weak) std::swap(a, b);
    return {Category(b.dtype) > Category(a.dtype) ? b.dtype : a.dtype};
  }
  DType best = DType::kFloat64;
  for (const DTypeInfo& info : kDTypes) {
    const bool smaller =
        std::pair(Category(info.dtype), info.bytes) < std::pair(Category(best), SizeOf(best));
    if (smaller && Holds(info.dtype, a.dtype) && Holds(info.dtype, b.dtype)) best = info.dtype;
  }
  return {best, a.weak};
}

DType SmallestFloatFor(DType dtype) {
  return IsFloat(dtype) ? dtype : Promote({dtype}, {DType::kFloat16}).dtype;
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    int64_t& size = shape[shape.size() - other.size() + i];
    if (size == 1) size = other[i];
    if (other[i] != 1 && other[i] != size) {
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
  }
  return shape;
}

}  // namespace headrace::gather
