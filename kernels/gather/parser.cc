#include "kernels/gather/parser.h"

#include <algorithm>
#include <array>

#include "kernels/gather/lexer.h"
#include "kernels/gather/limits.h"

namespace headrace::gather {
namespace {

using Kind = Syntax::Kind;

// Python's, loosest first.
enum Precedence : uint8_t {
  kLoosest,
  kComparison,
  kOr,
  kXor,
  kAnd,
  kShift,
  kSum,
  kProduct,
  kUnary,
  kPower
};

Precedence PrecedenceOf(absl::string_view symbol) {
  using Entry = std::pair<absl::string_view, Precedence>;
  static constexpr auto kBinary = std::to_array<Entry>({{"<", kComparison},
                                                        {"<=", kComparison},
                                                        {">", kComparison},
                                                        {">=", kComparison},
                                                        {"==", kComparison},
                                                        {"!=", kComparison},
                                                        {"|", kOr},
                                                        {"^", kXor},
                                                        {"&", kAnd},
                                                        {"<<", kShift},
                                                        {">>", kShift},
                                                        {"+", kSum},
                                                        {"-", kSum},
                                                        {"*", kProduct},
                                                        {"/", kProduct},
                                                        {"//", kProduct},
                                                        {"%", kProduct},
                                                        {"**", kPower}});
  const auto* entry = std::ranges::find(kBinary, symbol, &Entry::first);
  return entry == kBinary.end() ? kLoosest : entry->second;
}

// What to write instead of a piece of Python that the language lacks.
absl::string_view Advice(absl::string_view token) {
  if (token == "and" || token == "or" || token == "not") return "; use &, | and ~ on arrays";
  if (token == "if") return "; use where(condition, a, b)";
  return token == "." ? "; there are no attributes or methods, so write sum(x) for x.sum()" : "";
}

class Parser {
 public:
  explicit Parser(absl::string_view source) : source_(source), lexer_(source) {}

  absl::StatusOr<std::vector<Syntax>> ParseAll() && {
    for (SkipSeparators(); AtNameBefore("="); SkipSeparators()) {
      RETURN_IF_ERROR(ParseNamed(Kind::kAssignment).status());
      if (!AtSeparator()) return Unexpected("an operator, or ';' and then the result");
    }
    const absl::string_view start = token();
    ASSIGN_OR_RETURN(const int first, ParseExpression());
    if (token() == ",") RETURN_IF_ERROR(ParseTuple(start, first).status());
    if (!AtSeparator() && !token().empty()) return Unexpected("an operator");
    SkipSeparators();
    if (!token().empty()) return Unexpected("the end of the text after the result");
    return std::move(nodes_);
  }

 private:
  absl::string_view token() const { return lexer_.token(); }

  bool Accept(absl::string_view symbol) {
    if (token() != symbol) return false;
    lexer_.Take();
    return true;
  }

  bool AtSeparator() const { return token() == ";" || token() == "\n"; }

  bool AtEndOfList() const {
    return token() == ")" || token() == "]" || token().empty() || AtSeparator();
  }

  bool AtNameBefore(absl::string_view symbol) const {
    Lexer ahead = lexer_;
    return IsName(ahead.Take()) && ahead.token() == symbol;
  }

  void SkipSeparators() {
    while (AtSeparator()) lexer_.Take();
  }

  absl::Status Here(const absl::Status& status) const { return Located(source_, token(), status); }

  absl::Status Unexpected(absl::string_view wanted) const {
    return Here(Invalid("expected ", wanted, ", found ",
                        token().empty() ? "the end of the text" : Quoted(token()),
                        Advice(token())));
  }

  absl::Status Expect(absl::string_view symbol) {
    return Accept(symbol) ? absl::OkStatus() : Unexpected(Quoted(symbol));
  }

  int Add(Syntax node) {
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  // An operand, and all operators after it that bind tighter than `looser`.
  absl::StatusOr<int> ParseBinary(Precedence looser) {
    if (++depth_ > kMaxDepth) return Here(Invalid("nested deeper than the limit of ", kMaxDepth));
    ASSIGN_OR_RETURN(int left, ParseOperand());
    for (Precedence next = PrecedenceOf(token()); next > looser; next = PrecedenceOf(token())) {
      const absl::string_view symbol = lexer_.Take();
      ASSIGN_OR_RETURN(const int right, ParseBinary(next == kPower ? kUnary : next));
      if (next == kComparison && PrecedenceOf(token()) == kComparison) {
        return Here(Invalid("comparisons do not chain; write (a < b) & (b < c)"));
      }
      left = Add({Kind::kOperator, symbol, {left, right}});
    }
    --depth_;
    return left;
  }

  absl::StatusOr<int> ParseExpression() { return ParseBinary(kLoosest); }

  absl::StatusOr<int> ParseOperand() {
    if (token() == "-" || token() == "+" || token() == "~") {
      const absl::string_view symbol = lexer_.Take();
      ASSIGN_OR_RETURN(const int operand, ParseBinary(kUnary));
      return Add({Kind::kOperator, symbol, {operand}});
    }
    ASSIGN_OR_RETURN(int operand, ParseAtom());
    while (token() == "[") {
      Syntax subscript = {Kind::kSubscript, lexer_.Take(), {operand}};
      if (token() == "]") return Unexpected("an index");
      ASSIGN_OR_RETURN(operand, ParseList(std::move(subscript), &Parser::ParseIndex));
      RETURN_IF_ERROR(Expect("]"));
    }
    return operand;
  }

  absl::StatusOr<int> ParseAtom() {
    if (token() == "(") return ParseBracketed();
    if (IsNumber(token())) {
      const absl::StatusOr<Number> number = ReadNumber(token());
      if (!number.ok()) return Here(number.status());
      return Add({Kind::kNumber, lexer_.Take(), {}, *number});
    }
    if (token() == "np" && AtNameBefore(".")) {
      lexer_.Take();
      lexer_.Take();
    }
    if (!IsName(token()) || token() == "not") return Unexpected("a name, a number or '('");
    const absl::string_view name = lexer_.Take();
    if (name == "None" || name == "newaxis") return Add({Kind::kNone, name});
    if (name == "True" || name == "False") return Add({Kind::kNumber, name, {}, name == "True"});
    if (!Accept("(")) return Add({Kind::kName, name});
    ASSIGN_OR_RETURN(const int call, ParseList({Kind::kCall, name}, &Parser::ParseArgument));
    RETURN_IF_ERROR(Expect(")"));
    return call;
  }

  absl::StatusOr<int> ParseBracketed() {
    const absl::string_view start = lexer_.Take();
    ASSIGN_OR_RETURN(int inner, ParseExpression());
    if (token() == ",") {
      ASSIGN_OR_RETURN(inner, ParseTuple(start, inner));
    }
    RETURN_IF_ERROR(Expect(")"));
    return inner;
  }

  // From the comma after `first`.
  absl::StatusOr<int> ParseTuple(absl::string_view start, int first) {
    lexer_.Take();
    return ParseList({Kind::kTuple, start, {first}}, &Parser::ParseExpression);
  }

  // Adds entries to `node` for as long as commas join them.
  absl::StatusOr<int> ParseList(Syntax node, absl::StatusOr<int> (Parser::*parse_entry)()) {
    while (!AtEndOfList()) {
      ASSIGN_OR_RETURN(const int entry, (this->*parse_entry)());
      node.children.push_back(entry);
      if (!Accept(",")) break;
    }
    return Add(std::move(node));
  }

  // name = expression
  absl::StatusOr<int> ParseNamed(Kind kind) {
    const absl::string_view name = lexer_.Take();
    lexer_.Take();
    ASSIGN_OR_RETURN(const int value, ParseExpression());
    return Add({kind, name, {value}});
  }

  absl::StatusOr<int> ParseArgument() {
    return AtNameBefore("=") ? ParseNamed(Kind::kKeyword) : ParseExpression();
  }

  absl::StatusOr<int> ParseIndex() {
    if (token() == "...") return Add({Kind::kEllipsis, lexer_.Take()});
    if (token() == ",") return Unexpected("an index");
    Syntax slice = {Kind::kSlice, token()};
    do {
      const bool omitted = token() == ":" || token() == "," || token() == "]";
      ASSIGN_OR_RETURN(const int part, omitted ? Add({Kind::kNone, token()}) : ParseExpression());
      slice.children.push_back(part);
    } while (slice.children.size() < 3 && Accept(":"));
    if (slice.children.size() == 1) return slice.children[0];
    if (slice.children.size() == 2) slice.children.push_back(Add({Kind::kNone, token()}));
    return Add(std::move(slice));
  }

  const absl::string_view source_;
  Lexer lexer_;
  int depth_ = 0;
  std::vector<Syntax> nodes_;
};

}  // namespace

absl::StatusOr<std::vector<Syntax>> Parse(absl::string_view source) {
  if (source.size() > kMaxTextBytes) {
    return Invalid("expression has ", source.size(), " bytes; the limit is ", kMaxTextBytes);
  }
  return Parser(source).ParseAll();
}

}  // namespace headrace::gather
