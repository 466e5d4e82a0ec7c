#include "kernels/gather/translation.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numbers>

#include "absl/strings/str_join.h"
#include "kernels/gather/elementwise.h"
#include "kernels/gather/folding.h"
#include "kernels/gather/lexer.h"
#include "kernels/gather/limits.h"
#include "kernels/gather/parser.h"
#include "kernels/gather/reduction.h"
#include "kernels/gather/spelling.h"
#include "kernels/gather/subscript.h"

namespace headrace::gather {
namespace {

using Kind = Syntax::Kind;

// Writing a longer text out several times would cost more to compile than it saves.
constexpr size_t kMaxSpecialisedSyntax = 400;

struct ReductionInfo {
  absl::string_view name;
  Reducer reducer;
  bool by_segments = false;
};

constexpr auto kReductions = std::to_array<ReductionInfo>({
    {"sum", Reducer::kSum},
    {"mean", Reducer::kMean},
    {"min", Reducer::kMin},
    {"max", Reducer::kMax},
    {"argmin", Reducer::kArgmin},
    {"argmax", Reducer::kArgmax},
    {"segment_sum", Reducer::kSum, true},
    {"segment_mean", Reducer::kMean, true},
    {"segment_min", Reducer::kMin, true},
    {"segment_max", Reducer::kMax, true},
});

absl::Status UnknownFunction(absl::string_view name) {
  std::vector<absl::string_view> known = {"clip"};
  for (const OperationInfo& info : kOperations) {
    if (IsName(info.spelling)) known.push_back(info.spelling);
  }
  for (const ReductionInfo& info : kReductions) known.push_back(info.name);
  for (const DTypeInfo& info : kDTypes) known.emplace_back(info.name);
  return Invalid("unknown function ", Quoted(name), Suggestion(name, known));
}

class Translator {
 public:
  Translator(const Request& request, const std::vector<Syntax>& tree)
      : request_(request), tree_(tree), graph_(request, tree.size() <= kMaxSpecialisedSyntax) {}

  absl::StatusOr<Graph> Run() && {
    RETURN_IF_ERROR(NameArguments());
    values_.resize(tree_.size());
    for (size_t i = 0; i < tree_.size(); ++i) {
      const int first_new = graph_.size();
      absl::Status status = Visit(tree_[i], values_[i]);
      if (status.ok() && i + 1 == tree_.size()) status = SetResults(static_cast<int>(i));
      if (status.ok()) status = CheckLimits(first_new);
      if (!status.ok()) return Located(request_.expression, tree_[i].text, status);
    }
    RETURN_IF_ERROR(graph_.CheckFills());
    return std::move(graph_);
  }

 private:
  // The syntax given for each parameter of a function, or kAbsent.
  using Bound = absl::InlinedVector<int, 3>;
  static constexpr int kAbsent = -1;

  absl::Status NameArguments() {
    uint64_t input = 0;
    for (const Argument& argument : request_.arguments) {
      const auto* type = std::get_if<TensorType>(&argument.value);
      const Operand value =
          type == nullptr
              ? Operand(std::get<Number>(argument.value))
              : graph_.Add({Node::Kind::kInput, type->dtype(), type->shape(), {}, input++});
      if (argument.integer.has_value()) NoteInteger(std::get<int>(value), *argument.integer);
      if (!names_.emplace(argument.name, value).second) {
        return Invalid("arguments: ", Quoted(argument.name), " is given twice");
      }
    }
    names_.emplace("pi", Number(std::numbers::pi));
    names_.emplace("inf", Number(std::numeric_limits<double>::infinity()));
    names_.emplace("nan", Number(std::numeric_limits<double>::quiet_NaN()));
    return Within("arguments", CheckLimits(0));
  }

  absl::Status CheckLimits(int first_new) const {
    if (graph_.size() > kMaxNodes) {
      return Invalid("the text passes the limit of ", kMaxNodes, " operations");
    }
    for (int node = first_new; node < graph_.size(); ++node) {
      const Shape& shape = graph_[node].shape;
      ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(graph_[node].dtype, shape));
      if (type.elements() > kMaxValueElements) {
        return Invalid("a value of shape ", ToString(shape), " passes the limit of ",
                       kMaxValueElements, " elements");
      }
    }
    return absl::OkStatus();
  }

  // The entries of a tuple, or else the one thing.
  absl::InlinedVector<int, 3> Entries(int syntax) const {
    if (tree_[syntax].kind == Kind::kTuple) return tree_[syntax].children;
    return {syntax};
  }

  absl::Status SetResults(int root) {
    const auto entries = Entries(root);
    if (entries.size() > kMaxResults) {
      return Invalid("there are ", entries.size(), " results; the limit is ", kMaxResults);
    }
    for (const int entry : entries) {
      ASSIGN_OR_RETURN(const int result, ArrayOf(entry));
      graph_.results.push_back(result);
    }
    return absl::OkStatus();
  }

  // Leaves `value` empty for syntax that only its parent can make sense of.
  absl::Status Visit(const Syntax& syntax, std::optional<Operand>& value) {
    const auto set = [&](const auto& result) {
      if (result.ok()) value = *result;
      return result.status();
    };
    switch (syntax.kind) {
      case Kind::kNumber: value = syntax.number; break;
      case Kind::kName: return set(LookUp(syntax.text));
      case Kind::kOperator: return set(Operate(syntax));
      case Kind::kCall: return set(Call(syntax));
      case Kind::kSubscript: return set(Subscripted(syntax));
      case Kind::kAssignment: {
        ASSIGN_OR_RETURN(names_[syntax.text], ValueOf(syntax.children[0]));
        break;
      }
      default: break;
    }
    return absl::OkStatus();
  }

  bool IsGiven(int syntax) const { return syntax != kAbsent && tree_[syntax].kind != Kind::kNone; }

  absl::StatusOr<Operand> ValueOf(int syntax) const {
    if (values_[syntax].has_value()) return *values_[syntax];
    if (tree_[syntax].kind == Kind::kKeyword) {
      return Invalid("unexpected keyword ", Quoted(tree_[syntax].text));
    }
    return Invalid("expected an array or a number, found ", IsGiven(syntax) ? "a tuple" : "None");
  }

  absl::StatusOr<int> ArrayOf(int syntax) {
    ASSIGN_OR_RETURN(const Operand value, ValueOf(syntax));
    return graph_.AsArray(value);
  }

  absl::StatusOr<Operands> ValuesOf(const Syntax& parent) const {
    Operands operands;
    for (const int child : parent.children) {
      ASSIGN_OR_RETURN(operands.emplace_back(), ValueOf(child));
    }
    return operands;
  }

  // Remembers what an integer node holds, unless it wraps around.
  void NoteInteger(int node, const Number& number) {
    const DType dtype = graph_[node].dtype;
    const bool whole = std::holds_alternative<absl::int128>(number) && IsInteger(dtype);
    if (whole && ElementBits(number, dtype).ok()) integers_[node] = number;
  }

  // Null unless it is a plain number, or a node whose value follows from the request.
  const Number* Known(const Operand& operand) const {
    if (const auto* plain = std::get_if<Number>(&operand)) return plain;
    const auto found = integers_.find(std::get<int>(operand));
    return found == integers_.end() ? nullptr : &found->second;
  }

  // Far beyond any axis, all integers mean the same.
  absl::StatusOr<int64_t> IntegerOf(int syntax, absl::string_view what) const {
    ASSIGN_OR_RETURN(const Operand value, ValueOf(syntax));
    const Number* number = Known(value);
    if (const bool* flag = std::get_if<bool>(number)) return int64_t{*flag};
    if (const auto* integer = std::get_if<absl::int128>(number)) {
      return static_cast<int64_t>(std::clamp<absl::int128>(*integer, INT64_MIN / 2, INT64_MAX / 2));
    }
    return Invalid(what, " is ", number == nullptr ? "an array" : ToString(*number),
                   "; expected a plain integer");
  }

  absl::StatusOr<Operand> LookUp(absl::string_view name) const {
    if (const auto found = names_.find(name); found != names_.end()) return found->second;
    std::vector<absl::string_view> known;
    known.reserve(names_.size());
    for (const auto& entry : names_) known.push_back(entry.first);
    return Invalid("unknown name ", Quoted(name),
                   Suggestion(name, known, "; pass it as an argument"));
  }

  absl::StatusOr<Operand> Operate(const Syntax& syntax) {
    ASSIGN_OR_RETURN(const Operands operands, ValuesOf(syntax));
    const Operation operation =
        std::ranges::find_if(kOperations, [&](const OperationInfo& info) {
          return info.spelling == syntax.text && info.operands == std::ssize(operands);
        })->operation;
    const Number* a = Known(operands.front());
    const Number* b = Known(operands.back());
    if (a == nullptr || b == nullptr) return Apply(graph_, operation, operands);
    const absl::StatusOr<Number> folded = Fold(operation, *a, *b);
    if (graph_.TypeOf(operands.front()).weak && graph_.TypeOf(operands.back()).weak) return folded;
    ASSIGN_OR_RETURN(const int node, Apply(graph_, operation, operands));
    if (folded.ok()) NoteInteger(node, *folded);
    return node;
  }

  absl::StatusOr<int> Call(const Syntax& call) {
    if (call.text == "clip") return CallClip(call);
    for (const ReductionInfo& info : kReductions) {
      if (info.name != call.text) continue;
      return info.by_segments ? CallSegments(call, info.reducer) : CallReduce(call, info.reducer);
    }
    for (const DTypeInfo& info : kDTypes) {
      if (info.name == (call.text == "bool_" ? "bool" : call.text)) {
        return CallCast(call, info.dtype);
      }
    }
    const auto* info = std::ranges::find(kOperations, call.text, &OperationInfo::spelling);
    if (info == kOperations.end()) return UnknownFunction(call.text);
    ASSIGN_OR_RETURN(const Operands operands, ValuesOf(call));
    if (info->operands != std::ssize(operands)) {
      return Invalid(call.text, " takes ", info->operands,
                     info->operands == 1 ? " argument" : " arguments", ", not ", operands.size());
    }
    return Apply(graph_, info->operation, operands);
  }

  // Matches arguments to `parameters` by position and by name.
  absl::StatusOr<Bound> Bind(const Syntax& call, const std::vector<absl::string_view>& parameters,
                             int required) const {
    const auto mismatch = [&](const auto&... problem) {
      return Invalid(call.text, "(", absl::StrJoin(parameters, ", "), ") ", problem...);
    };
    Bound bound(parameters.size(), kAbsent);
    for (size_t i = 0; i < call.children.size(); ++i) {
      const Syntax& argument = tree_[call.children[i]];
      const bool named = argument.kind == Kind::kKeyword;
      const size_t slot =
          named ? std::ranges::find(parameters, argument.text) - parameters.begin() : i;
      if (slot >= bound.size()) {
        if (!named) return mismatch("is given ", call.children.size(), " arguments");
        return mismatch("has no ", Quoted(argument.text), Suggestion(argument.text, parameters));
      }
      if (bound[slot] != kAbsent) return mismatch("is given ", parameters[slot], " twice");
      bound[slot] = named ? argument.children[0] : call.children[i];
    }
    for (int slot = 0; slot < required; ++slot) {
      if (bound[slot] == kAbsent) return mismatch("lacks ", parameters[slot]);
    }
    return bound;
  }

  absl::StatusOr<int> CallCast(const Syntax& call, DType dtype) {
    ASSIGN_OR_RETURN(const Bound bound, Bind(call, {"x"}, 1));
    ASSIGN_OR_RETURN(const Operand value, ValueOf(bound[0]));
    ASSIGN_OR_RETURN(const int node, CastTo(graph_, value, dtype));
    if (const Number* number = Known(value)) NoteInteger(node, *number);
    return node;
  }

  absl::StatusOr<int> CallClip(const Syntax& call) {
    ASSIGN_OR_RETURN(const Bound bound, Bind(call, {"a", "min", "max"}, 1));
    std::array<std::optional<Operand>, 3> given;
    for (int i = 0; i < 3; ++i) {
      if (i > 0 && !IsGiven(bound[i])) continue;
      ASSIGN_OR_RETURN(given[i], ValueOf(bound[i]));
    }
    return Clip(graph_, *given[0], given[1], given[2]);
  }

  absl::StatusOr<int> CallReduce(const Syntax& call, Reducer reducer) {
    ASSIGN_OR_RETURN(const Bound bound, Bind(call, {"a", "axis", "keepdims"}, 1));
    ASSIGN_OR_RETURN(const int values, ArrayOf(bound[0]));
    std::optional<Shape> axes;
    if (IsGiven(bound[1])) {
      axes.emplace();
      for (const int entry : Entries(bound[1])) {
        const bool compares = reducer == Reducer::kMin || reducer == Reducer::kMax;
        ASSIGN_OR_RETURN(
            axes->emplace_back(),
            IntegerOf(entry, compares ? "axis (minimum and maximum take two arrays)" : "axis"));
      }
      if (GivesPosition(reducer) && axes->size() > 1) {
        return Invalid(call.text, " takes one axis, not ", axes->size());
      }
    }
    ASSIGN_OR_RETURN(const int64_t keepdims,
                     IsGiven(bound[2]) ? IntegerOf(bound[2], "keepdims") : 0);
    return Reduce(graph_, reducer, values, axes, keepdims != 0);
  }

  absl::StatusOr<int> CallSegments(const Syntax& call, Reducer reducer) {
    ASSIGN_OR_RETURN(const Bound bound, Bind(call, {"values", "offsets"}, 2));
    ASSIGN_OR_RETURN(const int values, ArrayOf(bound[0]));
    ASSIGN_OR_RETURN(const int offsets, ArrayOf(bound[1]));
    return ReduceSegments(graph_, reducer, values, offsets);
  }

  absl::StatusOr<Index> IndexOf(int syntax) const {
    const Syntax& index = tree_[syntax];
    if (index.kind == Kind::kNone) return Index(NewAxis());
    if (index.kind == Kind::kEllipsis) return Index(Ellipsis());
    if (index.kind != Kind::kSlice) return ValueOf(syntax);
    std::array<std::optional<int64_t>, 3> parts;
    for (int i = 0; i < 3; ++i) {
      if (!IsGiven(index.children[i])) continue;
      ASSIGN_OR_RETURN(parts[i], IntegerOf(index.children[i], "a part of a slice"));
    }
    if (parts[2] == 0) return Invalid("the step of a slice is 0; expected any other integer");
    return Index(Slice{parts[0], parts[1], parts[2]});
  }

  absl::StatusOr<int> Subscripted(const Syntax& syntax) {
    ASSIGN_OR_RETURN(const int source, ArrayOf(syntax.children[0]));
    std::vector<Index> indices;
    for (const int child : std::span(syntax.children).subspan(1)) {
      ASSIGN_OR_RETURN(indices.emplace_back(), IndexOf(child));
    }
    const Syntax* named = &tree_[syntax.children[0]];
    const bool direct = named->kind == Kind::kName;
    while (named->kind == Kind::kSubscript) named = &tree_[named->children[0]];
    const std::string name = named->kind == Kind::kName
                                 ? absl::StrCat(direct ? "" : "a part of ", Quoted(named->text))
                                 : absl::StrCat("the result of ", Quoted(named->text));
    return Subscript(graph_, source, name, indices);
  }

  const Request& request_;
  const std::vector<Syntax>& tree_;
  Graph graph_;
  std::vector<std::optional<Operand>> values_;  // For each node of the tree.
  std::map<absl::string_view, Operand> names_;
  std::map<int, Number> integers_;  // By node.
};

}  // namespace

absl::StatusOr<Graph> Translate(const Request& request) {
  if (request.arguments.size() > kMaxArguments) {
    return Invalid("arguments has ", request.arguments.size(), " entries; the limit is ",
                   kMaxArguments);
  }
  ASSIGN_OR_RETURN(const std::vector<Syntax> tree, Parse(request.expression));
  return Translator(request, tree).Run();
}

}  // namespace headrace::gather
