// From a syntax tree to operations on whole arrays, with NumPy's dtypes and shapes.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "kernels/core/number.h"
#include "kernels/core/tensor_type.h"
#include "kernels/gather/operations.h"

namespace headrace::gather {

// Numbered as on the wire.
enum class IndexMode : uint8_t { kRaise = 1, kWrap, kClip, kFill };

struct Argument {
  absl::string_view name;
  std::variant<Number, TensorType> value;
};

struct Request {
  absl::string_view expression;
  std::vector<Argument> arguments;  // The tensors among them are the inputs, in order.
  IndexMode mode = IndexMode::kRaise;
  Number fill;
};

struct Node {
  enum class Kind : uint8_t {
    kInput,     // Input number `immediate`.
    kConstant,  // The element whose bits are `immediate`.
    kCast,
    kOperation,  // Operands broadcast to this node's shape.
    kIndex,      // The first operand at the others; `immediate` holds the bits of the fill.
  };

  Kind kind;
  TensorType type;
  absl::InlinedVector<int, 3> operands;
  uint64_t immediate = 0;
  Operation operation = {};
  absl::string_view name;  // Of an input.
};

// The nodes, each after its operands; the last is the result. Every cast is explicit. They view
// `request`.
absl::StatusOr<std::vector<Node>> BuildGraph(const Request& request);

}  // namespace headrace::gather
