// From an expression's text to tokens.
#pragma once

#include "kernels/core/number.h"
#include "kernels/core/status.h"

namespace headrace::gather {

// Hands out views of the source. Skips blanks and comments, and line ends inside brackets.
class Lexer {
 public:
  explicit Lexer(absl::string_view source);

  // Empty at the end of the text.
  absl::string_view token() const { return token_; }

  // Returns the token and moves to the next.
  absl::string_view Take();

 private:
  absl::string_view rest_;
  absl::string_view token_;
  int open_brackets_ = 0;
};

bool IsName(absl::string_view token);
bool IsNumber(absl::string_view token);

// The value of a Python literal.
absl::StatusOr<Number> ReadNumber(absl::string_view token);

// `status`, told where in `source` the token `at` stands.
absl::Status Located(absl::string_view source, absl::string_view at, const absl::Status& status);

}  // namespace headrace::gather
