// What a caller asks of a gather.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "kernels/core/number.h"
#include "kernels/core/tensor_type.h"

namespace headrace::gather {

// Numbered as on the wire.
enum class IndexMode : uint8_t { kRaise = 1, kWrap, kClip, kFill };

struct Argument {
  absl::string_view name;
  std::variant<Number, TensorType> value;

  // What a tensor of no axes holds, if that is known, so that it can bound a slice or name an axis.
  std::optional<absl::int128> integer;
};

// The sizes from which a call repays a kernel made for its kind of shape. Smaller calls all share
// the general one.
struct Thresholds {
  int64_t unrolled_elements = 1 << 18;     // Axes of up to four elements are written out.
  int64_t vector_elements = 1 << 24;       // Neighbours on the last axis are loaded together.
  int64_t binned_elements = 1 << 22;       // Scattered indices are grouped by where they point,
  int64_t binned_source_bytes = 96 << 20;  // if the cache cannot hold what they point into.
};

struct Request {
  absl::string_view expression;
  std::vector<Argument> arguments;  // The tensors among them are the inputs, in order.
  IndexMode mode = IndexMode::kRaise;
  Number fill;
  Thresholds thresholds;
};

}  // namespace headrace::gather
