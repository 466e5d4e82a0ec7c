// From an expression's text to its syntax tree.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/number.h"
#include "kernels/core/status.h"

namespace headrace::gather {

inline constexpr int kMaxTextBytes = 16 << 10;
inline constexpr int kMaxDepth = 100;

struct Syntax {
  enum class Kind : uint8_t {
    kNumber,
    kName,
    kOperator,   // `text` applied to one or two children.
    kCall,       // The function `text` applied to the children.
    kSubscript,  // The first child indexed by the others.
  };

  Kind kind;
  absl::string_view text;  // The token, as a view of the source.
  Number number;
  absl::InlinedVector<int, 3> children;
};

// The nodes, each after its children; the last is the root. They view `source`.
absl::StatusOr<std::vector<Syntax>> Parse(absl::string_view source);

// `status`, told where in `source` the token `at` stands.
absl::Status Located(absl::string_view source, absl::string_view at, const absl::Status& status);

}  // namespace headrace::gather
