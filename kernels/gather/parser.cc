#include "kernels/gather/parser.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

namespace headrace::gather {
namespace {

// Python's, loosest first.
enum Precedence : uint8_t { kNone, kComparison, kOr, kXor, kAnd, kSum, kProduct, kUnary };

struct BinaryOperator {
  absl::string_view symbol;
  Precedence precedence;
};

// A symbol comes before its own prefix.
constexpr std::array<BinaryOperator, 13> kBinaryOperators = {{
    {"<=", kComparison},
    {">=", kComparison},
    {"==", kComparison},
    {"!=", kComparison},
    {"<", kComparison},
    {">", kComparison},
    {"|", kOr},
    {"^", kXor},
    {"&", kAnd},
    {"+", kSum},
    {"-", kSum},
    {"*", kProduct},
    {"/", kProduct},
}};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The length of the token that `rest` starts with.
size_t TokenLength(absl::string_view rest) {
  if (rest.empty()) return 0;
  const bool is_number = absl::ascii_isdigit(rest[0]) ||
                         (rest.size() > 1 && rest[0] == '.' && absl::ascii_isdigit(rest[1]));
  size_t length = 0;
  while (length < rest.size()) {
    const char c = rest[length];
    const bool exponent_sign =
        length > 0 && (c == '+' || c == '-') && absl::ascii_tolower(rest[length - 1]) == 'e';
    if (!IsWordCharacter(c) && !(is_number && (c == '.' || exponent_sign))) break;
    ++length;
  }
  if (length > 0) return length;
  for (const BinaryOperator& op : kBinaryOperators) {
    if (absl::StartsWith(rest, op.symbol)) return op.symbol.size();
  }
  return 1;
}

class Parser {
 public:
  explicit Parser(absl::string_view source) : source_(source), token_(source.substr(0, 0)) {
    Take();
  }

  absl::StatusOr<std::vector<Syntax>> ParseAll() && {
    RETURN_IF_ERROR(ParseBinary(kNone).status());
    if (!token_.empty()) return Unexpected("an operator");
    return std::move(nodes_);
  }

 private:
  absl::string_view Take() {
    const absl::string_view rest =
        absl::StripLeadingAsciiWhitespace(source_.substr(token_.end() - source_.begin()));
    return std::exchange(token_, rest.substr(0, TokenLength(rest)));
  }

  absl::Status Unexpected(absl::string_view wanted) const {
    return Located(source_, token_,
                   Invalid("expected ", wanted, ", found ",
                           token_.empty() ? "the end of the text" : Quoted(token_)));
  }

  absl::Status Expect(absl::string_view symbol) {
    if (token_ != symbol) return Unexpected(Quoted(symbol));
    Take();
    return absl::OkStatus();
  }

  absl::Status TooDeep() const {
    return Located(source_, token_, Invalid("nested deeper than the limit of ", kMaxDepth));
  }

  absl::StatusOr<int> Add(Syntax node) {
    int height = 1;
    for (const int child : node.children) height = std::max(height, heights_[child] + 1);
    if (height > kMaxDepth) return TooDeep();
    heights_.push_back(height);
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  Precedence NextPrecedence() const {
    const auto* op = std::ranges::find(kBinaryOperators, token_, &BinaryOperator::symbol);
    return op == kBinaryOperators.end() ? kNone : op->precedence;
  }

  // An operand, and all operators after it that bind tighter than `looser`.
  absl::StatusOr<int> ParseBinary(Precedence looser) {
    if (++depth_ > kMaxDepth) return TooDeep();
    ASSIGN_OR_RETURN(int left, ParseOperand());
    for (Precedence next = NextPrecedence(); next > looser; next = NextPrecedence()) {
      const absl::string_view symbol = Take();
      ASSIGN_OR_RETURN(const int right, ParseBinary(next));
      if (next == kComparison && NextPrecedence() == kComparison) {
        return Located(source_, token_,
                       Invalid("comparisons do not chain; write (a < b) & (b < c)"));
      }
      ASSIGN_OR_RETURN(left, Add({Syntax::Kind::kOperator, symbol, {}, {left, right}}));
    }
    --depth_;
    return left;
  }

  absl::StatusOr<int> ParseOperand() {
    if (token_ == "-" || token_ == "+" || token_ == "~") {
      const absl::string_view symbol = Take();
      ASSIGN_OR_RETURN(const int operand, ParseBinary(kUnary));
      return Add({Syntax::Kind::kOperator, symbol, {}, {operand}});
    }
    ASSIGN_OR_RETURN(int operand, ParseAtom());
    while (token_ == "[") {
      ASSIGN_OR_RETURN(operand, ParseList({Syntax::Kind::kSubscript, token_, {}, {operand}}, "]"));
    }
    return operand;
  }

  absl::StatusOr<int> ParseAtom() {
    if (token_ == "(") {
      Take();
      ASSIGN_OR_RETURN(const int inner, ParseBinary(kNone));
      RETURN_IF_ERROR(Expect(")"));
      return inner;
    }
    if (token_.empty() || (!IsWordCharacter(token_[0]) && token_[0] != '.')) {
      return Unexpected("a name, a number or '('");
    }
    if (absl::ascii_isdigit(token_[0]) || token_[0] == '.') return ParseNumber();
    const absl::string_view name = Take();
    if (token_ == "(") return ParseList({Syntax::Kind::kCall, name}, ")");
    return Add({Syntax::Kind::kName, name});
  }

  absl::StatusOr<int> ParseNumber() {
    if (std::ranges::all_of(token_, absl::ascii_isdigit)) {
      uint64_t integer = 0;
      if (!absl::SimpleAtoi(token_, &integer)) return Unexpected("an integer below 2**64");
      return Add({Syntax::Kind::kNumber, Take(), absl::int128{integer}});
    }
    double real = 0;
    if (!absl::SimpleAtod(token_, &real)) return Unexpected("a number");
    return Add({Syntax::Kind::kNumber, Take(), real});
  }

  // Adds to `node`'s children the expressions between the current bracket and `close`.
  absl::StatusOr<int> ParseList(Syntax node, absl::string_view close) {
    do {
      Take();
      ASSIGN_OR_RETURN(const int child, ParseBinary(kNone));
      node.children.push_back(child);
    } while (token_ == ",");
    RETURN_IF_ERROR(Expect(close));
    return Add(std::move(node));
  }

  const absl::string_view source_;
  absl::string_view token_;  // Empty at the end of the text.
  int depth_ = 0;
  std::vector<Syntax> nodes_;
  std::vector<int> heights_;
};

}  // namespace

absl::StatusOr<std::vector<Syntax>> Parse(absl::string_view source) {
  if (source.size() > kMaxTextBytes) {
    return Invalid("expression has ", source.size(), " bytes; the limit is ", kMaxTextBytes);
  }
  return Parser(source).ParseAll();
}

absl::Status Located(absl::string_view source, absl::string_view at, const absl::Status& status) {
  const absl::string_view before = source.substr(0, at.data() - source.data());
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0.
  return Within(absl::StrCat("expression, line ", std::ranges::count(before, '\n') + 1, ", column ",
                             before.size() - line_start + 1),
                status);
}

}  // namespace headrace::gather
