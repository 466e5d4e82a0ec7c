#include "kernels/gather/lexer.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "kernels/gather/folding.h"

namespace headrace::gather {
namespace {

// 16, 8 or 2 after Python's prefixes, and otherwise 10.
int BaseOf(absl::string_view number) {
  if (absl::StartsWithIgnoreCase(number, "0x")) return 16;
  if (absl::StartsWithIgnoreCase(number, "0o")) return 8;
  return absl::StartsWithIgnoreCase(number, "0b") ? 2 : 10;
}

// The length of the token that `rest` starts with.
size_t TokenLength(absl::string_view rest) {
  const bool is_decimal = IsNumber(rest) && BaseOf(rest) == 10;
  size_t length = 0;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool exponent_sign =
        length > 0 && (c == '+' || c == '-') && absl::ascii_tolower(rest[length - 1]) == 'e';
    if (!absl::ascii_isalnum(c) && c != '_' && !(is_decimal && (c == '.' || exponent_sign))) break;
  }
  if (length > 0) return length;
  for (const absl::string_view symbol : {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!="}) {
    if (absl::StartsWith(rest, symbol)) return symbol.size();
  }
  return std::min<size_t>(rest.size(), 1);
}

}  // namespace

Lexer::Lexer(absl::string_view source) : rest_(source) { Take(); }

absl::string_view Lexer::Take() {
  if (token_ == "(" || token_ == "[") ++open_brackets_;
  if (token_ == ")" || token_ == "]") --open_brackets_;
  while (!rest_.empty()) {
    if (rest_[0] == '#') {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (absl::StartsWith(rest_, "\\\n")) {
      rest_.remove_prefix(2);
    } else if (absl::ascii_isspace(rest_[0]) && (rest_[0] != '\n' || open_brackets_ > 0)) {
      rest_.remove_prefix(1);
    } else {
      break;
    }
  }
  const absl::string_view next = rest_.substr(0, TokenLength(rest_));
  rest_.remove_prefix(next.size());
  return std::exchange(token_, next);
}

bool IsName(absl::string_view token) {
  return !token.empty() && (absl::ascii_isalpha(token[0]) || token[0] == '_');
}

bool IsNumber(absl::string_view token) {
  const size_t first = absl::StartsWith(token, ".") ? 1 : 0;
  return token.size() > first && absl::ascii_isdigit(token[first]);
}

absl::StatusOr<Number> ReadNumber(absl::string_view token) {
  const std::string text = absl::StrReplaceAll(token, {{"_", ""}});
  const int base = BaseOf(text);
  const char* const end = text.data() + text.size();
  const absl::int128 limit = absl::int128{1} << kMaxIntegerBits;
  absl::int128 integer = 0;
  const char* digit = text.data() + (base == 10 ? 0 : 2);
  const bool has_digits = digit != end;
  for (int value = 0; digit != end && std::from_chars(digit, digit + 1, value, base).ptr != digit;
       ++digit) {
    if (integer < limit) integer = integer * base + value;
  }
  if (has_digits && digit == end) {
    if (integer >= limit) return IntegerTooLarge();
    return Number(integer);
  }
  double real = 0;
  if (base == 10 && absl::SimpleAtod(text, &real)) return Number(real);
  return Invalid(Quoted(token), " is not a number");
}

absl::Status Located(absl::string_view source, absl::string_view at, const absl::Status& status) {
  const absl::string_view before = source.substr(0, at.data() - source.data());
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
  return Within(absl::StrCat("expression, line ", std::ranges::count(before, '\n') + 1, ", column ",
                             before.size() - line_start + 1),
                status);
}

}  // namespace headrace::gather
