// The element types of tensors.
#pragma once

#include <array>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace headrace {

// Numbered as on the wire.
enum class DType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};

enum class DTypeKind : uint8_t { kBool, kSigned, kUnsigned, kFloat };

struct DTypeInfo {
  DType dtype;
  const char* name;  // NumPy's.
  DTypeKind kind;
  int bytes;
};

inline constexpr std::array<DTypeInfo, 13> kDTypes = {{
    {DType::kBool, "bool", DTypeKind::kBool, 1},
    {DType::kInt8, "int8", DTypeKind::kSigned, 1},
    {DType::kInt16, "int16", DTypeKind::kSigned, 2},
    {DType::kInt32, "int32", DTypeKind::kSigned, 4},
    {DType::kInt64, "int64", DTypeKind::kSigned, 8},
    {DType::kUint8, "uint8", DTypeKind::kUnsigned, 1},
    {DType::kUint16, "uint16", DTypeKind::kUnsigned, 2},
    {DType::kUint32, "uint32", DTypeKind::kUnsigned, 4},
    {DType::kUint64, "uint64", DTypeKind::kUnsigned, 8},
    {DType::kFloat16, "float16", DTypeKind::kFloat, 2},
    {DType::kBfloat16, "bfloat16", DTypeKind::kFloat, 2},
    {DType::kFloat32, "float32", DTypeKind::kFloat, 4},
    {DType::kFloat64, "float64", DTypeKind::kFloat, 8},
}};

constexpr const DTypeInfo& Info(DType dtype) { return kDTypes[static_cast<int>(dtype) - 1]; }
constexpr absl::string_view Name(DType dtype) { return Info(dtype).name; }
constexpr DTypeKind KindOf(DType dtype) { return Info(dtype).kind; }
constexpr int SizeOf(DType dtype) { return Info(dtype).bytes; }
constexpr bool IsFloat(DType dtype) { return KindOf(dtype) == DTypeKind::kFloat; }
constexpr bool IsInteger(DType dtype) { return !IsFloat(dtype) && dtype != DType::kBool; }

}  // namespace headrace
