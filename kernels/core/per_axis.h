// Options that are given once for all axes, or once for each.
#pragma once

#include "absl/container/inlined_vector.h"
#include "kernels/core/status.h"

namespace headrace {

template <typename T>
using PerAxis = absl::InlinedVector<T, 4>;

// One entry for each of `axes`, which is `otherwise` where none was given.
template <typename T>
absl::StatusOr<PerAxis<T>> ForEachAxis(absl::string_view field, const PerAxis<T>& given, int axes,
                                       const std::type_identity_t<T>& otherwise) {
  if (given.size() <= 1) return PerAxis<T>(axes, given.empty() ? otherwise : given[0]);
  if (std::ssize(given) == axes) return given;
  return Invalid(field, " has ", given.size(), " entries; expected 1, or one for each of the ",
                 axes, " spatial axes");
}

}  // namespace headrace
