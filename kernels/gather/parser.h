// From an expression's text to its syntax tree.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/number.h"
#include "kernels/core/status.h"

namespace headrace::gather {

struct Syntax {
  enum class Kind : uint8_t {
    kNumber,
    kName,
    kNone,
    kEllipsis,
    kOperator,   // `text` applied to one or two children.
    kCall,       // The function `text` applied to the children.
    kKeyword,    // The child, as the argument named `text`.
    kSubscript,  // The first child indexed by the others.
    kSlice,      // Start, stop and step, each kNone if it was left out.
    kTuple,
    kAssignment,  // The child, named `text` from here on.
  };

  Kind kind;
  absl::string_view text;  // The token, as a view of the source.
  absl::InlinedVector<int, 3> children;
  Number number;
};

// The nodes, each after its children and after all of earlier statements; the last is the result.
// They view `source`.
absl::StatusOr<std::vector<Syntax>> Parse(absl::string_view source);

}  // namespace headrace::gather
