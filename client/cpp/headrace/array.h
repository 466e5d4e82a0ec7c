// Tensors in the client's own memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "headrace/v1/tensor.pb.h"

namespace headrace::client {

template <typename T>
inline constexpr v1::DType kDTypeOf = v1::DTYPE_UNSPECIFIED;
template <>
inline constexpr v1::DType kDTypeOf<bool> = v1::DTYPE_BOOL;
template <>
inline constexpr v1::DType kDTypeOf<int8_t> = v1::DTYPE_INT8;
template <>
inline constexpr v1::DType kDTypeOf<int16_t> = v1::DTYPE_INT16;
template <>
inline constexpr v1::DType kDTypeOf<int32_t> = v1::DTYPE_INT32;
template <>
inline constexpr v1::DType kDTypeOf<int64_t> = v1::DTYPE_INT64;
template <>
inline constexpr v1::DType kDTypeOf<uint8_t> = v1::DTYPE_UINT8;
template <>
inline constexpr v1::DType kDTypeOf<uint16_t> = v1::DTYPE_UINT16;
template <>
inline constexpr v1::DType kDTypeOf<uint32_t> = v1::DTYPE_UINT32;
template <>
inline constexpr v1::DType kDTypeOf<uint64_t> = v1::DTYPE_UINT64;
template <>
inline constexpr v1::DType kDTypeOf<float> = v1::DTYPE_FLOAT32;
template <>
inline constexpr v1::DType kDTypeOf<double> = v1::DTYPE_FLOAT64;

// Row-major elements. Copies share them. To send memory of your own without a copy, or a 16-bit
// float, fill the fields yourself; absl::MakeCordFromExternal says when gRPC has let go.
struct Array {
  v1::DType dtype = v1::DTYPE_UNSPECIFIED;
  std::vector<int64_t> shape;
  absl::Cord bytes;

  // Without a `shape`, the array has one axis.
  template <typename T>
  static Array Of(std::vector<T> elements, std::vector<int64_t> shape = {}) {
    if (shape.empty()) shape = {std::ssize(elements)};
    if constexpr (std::is_same_v<T, bool>) {
      return {kDTypeOf<T>, std::move(shape),
              absl::Cord(std::string(elements.begin(), elements.end()))};
    } else {
      const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
      const absl::string_view view(reinterpret_cast<const char*>(owner->data()),
                                   owner->size() * sizeof(T));
      return {kDTypeOf<T>, std::move(shape), absl::MakeCordFromExternal(view, [owner] {})};
    }
  }

  // INVALID_ARGUMENT unless T is the dtype.
  template <typename T>
  absl::StatusOr<std::vector<T>> ToVector() const {
    if (dtype != kDTypeOf<T> || bytes.size() % sizeof(T) != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("the array holds ", bytes.size(), " bytes of ", v1::DType_Name(dtype)));
    }
    if constexpr (std::is_same_v<T, bool>) {
      return std::vector<bool>(bytes.char_begin(), bytes.char_end());
    } else {
      std::vector<T> elements(bytes.size() / sizeof(T));
      char* to = reinterpret_cast<char*>(elements.data());
      for (const absl::string_view chunk : bytes.Chunks()) to = std::ranges::copy(chunk, to).out;
      return elements;
    }
  }
};

}  // namespace headrace::client
