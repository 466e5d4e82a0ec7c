// Tensors in a test's own memory.
#pragma once

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "kernels/core/tensor_type.h"
#include "tests/support/matchers.h"

namespace headrace::testing {

struct HostTensor {
  TensorType type;
  std::string bytes;

  template <typename T>
  static HostTensor Of(DType dtype, const std::vector<T>& elements, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(elements)};
    return {
        Must(TensorType::Make(dtype, shape)),
        std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T))};
  }

  template <typename T>
  std::vector<T> As() const {
    std::vector<T> elements(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<char*>(elements.data()));
    return elements;
  }
};

// Seeded, and uniform on [-1, 1).
template <typename T>
std::vector<T> RandomReals(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = std::uniform_real_distribution<T>(-1, 1)(random);
  return values;
}

inline HostTensor RandomBits(DType dtype, const Shape& shape, unsigned seed) {
  HostTensor tensor = {Must(TensorType::Make(dtype, shape))};
  tensor.bytes.resize(tensor.type.bytes());
  std::mt19937 random(seed);
  for (char& byte : tensor.bytes) byte = static_cast<char>(random());
  return tensor;
}

}  // namespace headrace::testing
