// From a dtype known at run time to a C++ type.
#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/core/scalar.h"

namespace headrace {

// Calls `visit` with a zero of the type that holds one `dtype` element.
template <typename Visit>
decltype(auto) WithElementType(DType dtype, Visit&& visit) {
  switch (dtype) {
    case DType::kBool: return visit(Bool{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(Int64{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kUint64: return visit(Uint64{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBfloat16: return visit(Bfloat16{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: break;
  }
  return visit(double{});
}

// The same for a dtype that is float32 or float64.
template <typename Visit>
decltype(auto) WithRealType(DType dtype, Visit&& visit) {
  return dtype == DType::kFloat32 ? visit(float{}) : visit(double{});
}

// Calls `visit` with a zero of the unsigned type of that size, for code that only moves elements.
template <typename Visit>
decltype(auto) WithWordType(int bytes, Visit&& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace headrace
