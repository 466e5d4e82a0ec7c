// Guessing what a misspelt name was meant to be.
#pragma once

#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace headrace::gather {

// "; did you mean 'x'?" for the candidate nearest to `name`, or `otherwise` if none is near.
std::string Suggestion(absl::string_view name, std::span<const absl::string_view> candidates,
                       absl::string_view otherwise = "");

}  // namespace headrace::gather
