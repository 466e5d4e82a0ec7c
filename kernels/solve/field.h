// Arguments that are one number for every cell, or an array.
#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "kernels/backend/buffer.h"
#include "kernels/core/scalar.h"
#include "kernels/core/status.h"
#include "kernels/core/tensor_type.h"

namespace headrace {

// A field as a kernel reads it.
struct FieldView {
  const void* data = nullptr;  // Null for a constant.
  DType dtype = DType::kFloat64;
  double constant = 0;

  HR_PORTABLE double operator[](int64_t i) const {
    if (data == nullptr) return constant;
    switch (dtype) {
      case DType::kFloat64: return At<double>(i);
      case DType::kFloat32: return At<float>(i);
      case DType::kBool: return At<Bool>(i);
      case DType::kInt8: return At<int8_t>(i);
      case DType::kInt16: return At<int16_t>(i);
      case DType::kInt32: return At<int32_t>(i);
      case DType::kInt64: return At<int64_t>(i);
      case DType::kUint8: return At<uint8_t>(i);
      case DType::kUint16: return At<uint16_t>(i);
      case DType::kUint32: return At<uint32_t>(i);
      case DType::kUint64: return At<uint64_t>(i);
      case DType::kFloat16: return At<Float16>(i);
      case DType::kBfloat16: break;
    }
    return At<Bfloat16>(i);
  }

  template <typename T>
  HR_PORTABLE double At(int64_t i) const {
    return Convert<double>(static_cast<const T*>(data)[i]);
  }
};

// A field as a plan knows it.
struct Field {
  double constant = 0;
  std::optional<TensorType> array;
  int input = 0;  // Which of the item's inputs the array is.

  bool IsZero() const { return !array.has_value() && constant == 0; }

  FieldView View(std::span<const Buffer> inputs) const {
    if (!array.has_value()) return {.constant = constant};
    return {.data = inputs[input].data(), .dtype = array->dtype()};
  }

  // That this is a finite number, or an array of `shape`.
  absl::Status Check(absl::string_view name, const Shape& shape) const {
    if (!std::isfinite(constant)) {
      return Invalid(name, " is ", constant, "; expected a finite number");
    }
    if (!array.has_value() || array->shape() == shape) return absl::OkStatus();
    return Invalid(name, " has shape ", ToString(array->shape()), "; expected ", ToString(shape),
                   " or a number");
  }
};

}  // namespace headrace
