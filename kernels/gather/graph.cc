#include "kernels/gather/graph.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/gather/parser.h"
#include "kernels/gather/promotion.h"

namespace headrace::gather {
namespace {

// A node of the graph, or a number that has met no array yet.
using Operand = std::variant<int, Number>;
using Operands = absl::InlinedVector<Operand, 3>;

class GraphBuilder {
 public:
  explicit GraphBuilder(const Request& request) : request_(request) {}

  absl::StatusOr<std::vector<Node>> Build(const std::vector<Syntax>& tree) && {
    std::vector<Operand> values;
    for (const Syntax& syntax : tree) {
      Operands children;
      for (const int child : syntax.children) children.push_back(values[child]);
      const absl::StatusOr<Operand> value = Evaluate(syntax, children);
      if (!value.ok()) return Located(request_.expression, syntax.text, value.status());
      values.push_back(*value);
    }
    ASSIGN_OR_RETURN(const int result, As(values.back(), TypeOf(values.back()).dtype));
    nodes_.erase(nodes_.begin() + result + 1, nodes_.end());
    return std::move(nodes_);
  }

 private:
  absl::StatusOr<Operand> Evaluate(const Syntax& syntax, const Operands& children) {
    if (syntax.kind == Syntax::Kind::kNumber) return Operand(syntax.number);
    if (syntax.kind == Syntax::Kind::kName) return LookUp(syntax.text);
    if (syntax.kind == Syntax::Kind::kSubscript) return Index(children);
    const OperationInfo* spelled = nullptr;
    for (const OperationInfo& info : kOperations) {
      if (info.spelling != syntax.text) continue;
      if (info.operands == std::ssize(children)) return Apply(info, children);
      spelled = &info;
    }
    if (spelled == nullptr) return Invalid("unknown function ", Quoted(syntax.text));
    return Invalid(syntax.text, " takes ", spelled->operands, " arguments, not ", children.size());
  }

  absl::StatusOr<Operand> LookUp(absl::string_view name) {
    uint64_t input = 0;
    for (const Argument& argument : request_.arguments) {
      const auto* type = std::get_if<TensorType>(&argument.value);
      if (argument.name == name) {
        if (type == nullptr) return Operand(std::get<Number>(argument.value));
        return Add({.kind = Node::Kind::kInput, .type = *type, .immediate = input, .name = name});
      }
      if (type != nullptr) ++input;
    }
    if (name == "pi") return Operand(Number(std::numbers::pi));
    if (name == "inf") return Operand(Number(std::numeric_limits<double>::infinity()));
    if (name == "nan") return Operand(Number(std::numeric_limits<double>::quiet_NaN()));
    return Invalid("unknown name ", Quoted(name), "; pass it as an argument");
  }

  absl::StatusOr<Operand> Index(const Operands& operands) {
    const int* source = std::get_if<int>(operands.data());
    if (source == nullptr || nodes_[*source].kind != Node::Kind::kInput) {
      return Invalid("only an array argument can be indexed");
    }
    const TensorType array = nodes_[*source].type;
    const std::string name = Quoted(nodes_[*source].name);
    const int axes = static_cast<int>(operands.size()) - 1;
    if (axes > array.rank()) {
      return Invalid(name, " has ", array.rank(), " axes, but ", axes, " indices");
    }
    absl::InlinedVector<int, 3> nodes = {*source};
    Shape shape;
    for (int axis = 0; axis < axes; ++axis) {
      const DType dtype = TypeOf(operands[axis + 1]).dtype;
      if (!IsInteger(dtype)) {
        return Invalid("an index of ", name, " is ", Name(dtype), "; expected integers");
      }
      ASSIGN_OR_RETURN(nodes.emplace_back(), As(operands[axis + 1], dtype));
      ASSIGN_OR_RETURN(shape, Broadcast(shape, nodes_[nodes.back()].type.shape()));
    }
    for (int axis = 0; axis < axes; ++axis) {
      if (array.shape()[axis] == 0 && std::ranges::count(shape, 0) == 0) {
        return absl::OutOfRangeError(
            absl::StrCat("axis ", axis, " of ", name, " is empty, so no index is in range"));
      }
    }
    shape.insert(shape.end(), array.shape().begin() + axes, array.shape().end());
    ASSIGN_OR_RETURN(TensorType type, TensorType::Make(array.dtype(), shape));
    const absl::StatusOr<uint64_t> fill =
        ElementBits(request_.mode == IndexMode::kFill ? request_.fill : Number(), array.dtype());
    RETURN_IF_ERROR(Within("fill", fill.status()));
    return Add({Node::Kind::kIndex, std::move(type), nodes, *fill});
  }

  absl::StatusOr<Operand> Apply(const OperationInfo& info, Operands operands) {
    const bool selects = info.typing == Typing::kSelection;
    const auto is_number = [](const Operand& o) { return std::holds_alternative<Number>(o); };
    if (!selects && std::ranges::all_of(operands, is_number)) {
      return Fold(info.operation, std::get<Number>(operands[0]), std::get<Number>(operands.back()));
    }
    OperandType common = TypeOf(operands.back());
    for (size_t i = selects ? 1 : 0; i < operands.size(); ++i) {
      common = Promote(common, TypeOf(operands[i]));
    }
    DType dtype = common.dtype;
    if (info.typing == Typing::kDivision && !IsFloat(dtype)) dtype = DType::kFloat64;
    if (info.typing == Typing::kComparison) {
      if (!IsFloat(TypeOf(operands[0]).dtype) && !IsFloat(TypeOf(operands[1]).dtype)) {
        return CompareIntegers(info, std::move(operands), dtype);
      }
    }
    return Emit(info, operands, dtype);
  }

  // Promotion alone would round int64 against uint64, and refuse uint8 against 300.
  absl::StatusOr<Operand> CompareIntegers(const OperationInfo& info, Operands operands,
                                          DType common) {
    for (Operand& operand : operands) {
      const Number* number = std::get_if<Number>(&operand);
      if (number != nullptr && !ElementBits(*number, common).ok()) {
        operand = Number(std::get<absl::int128>(*number) < 0 ? -HUGE_VAL : HUGE_VAL);
        return Emit(info, operands, DType::kFloat64);
      }
    }
    if (!IsFloat(common)) return Emit(info, operands, common);
    // float64 orders them rightly wherever the signed one is negative, and uint64 elsewhere.
    const Operand& is_signed = operands[TypeOf(operands[0]).dtype == DType::kUint64 ? 1 : 0];
    ASSIGN_OR_RETURN(const Operand negative, Apply(Info(Operation::kLess), {is_signed, Number()}));
    ASSIGN_OR_RETURN(const Operand as_reals, Emit(info, operands, DType::kFloat64));
    ASSIGN_OR_RETURN(const Operand as_unsigned, Emit(info, operands, DType::kUint64));
    return Apply(Info(Operation::kWhere), {negative, as_reals, as_unsigned});
  }

  // Adds `info`'s operation on `operands` cast to `dtype`.
  absl::StatusOr<Operand> Emit(const OperationInfo& info, const Operands& operands, DType dtype) {
    if (!info.Accepts(dtype)) {
      return Invalid("'", info.spelling, "' is not defined for ", Name(dtype));
    }
    absl::InlinedVector<int, 3> nodes;
    Shape shape;
    for (Operand operand : operands) {
      const bool is_condition = info.typing == Typing::kSelection && nodes.empty();
      if (is_condition) {
        ASSIGN_OR_RETURN(operand, As(operand, TypeOf(operand).dtype));
      }
      ASSIGN_OR_RETURN(const int node, As(operand, is_condition ? DType::kBool : dtype));
      nodes.push_back(node);
      ASSIGN_OR_RETURN(shape, Broadcast(shape, nodes_[node].type.shape()));
    }
    ASSIGN_OR_RETURN(
        TensorType type,
        TensorType::Make(info.typing == Typing::kComparison ? DType::kBool : dtype, shape));
    return Add({Node::Kind::kOperation, std::move(type), nodes, 0, info.operation});
  }

  // A node that holds `operand` as `dtype`.
  absl::StatusOr<int> As(const Operand& operand, DType dtype) {
    if (const Number* number = std::get_if<Number>(&operand)) {
      ASSIGN_OR_RETURN(const uint64_t bits, ElementBits(*number, dtype));
      return Add({Node::Kind::kConstant, *TensorType::Make(dtype, {}), {}, bits});
    }
    const int node = std::get<int>(operand);
    if (nodes_[node].type.dtype() == dtype) return node;
    return Add({Node::Kind::kCast, *TensorType::Make(dtype, nodes_[node].type.shape()), {node}});
  }

  OperandType TypeOf(const Operand& operand) const {
    if (const int* node = std::get_if<int>(&operand)) return {nodes_[*node].type.dtype()};
    return WeakType(std::get<Number>(operand));
  }

  int Add(Node node) {
    nodes_.push_back(std::move(node));
    return static_cast<int>(nodes_.size()) - 1;
  }

  const Request& request_;
  std::vector<Node> nodes_;
};

}  // namespace

absl::StatusOr<std::vector<Node>> BuildGraph(const Request& request) {
  ASSIGN_OR_RETURN(const std::vector<Syntax> tree, Parse(request.expression));
  return GraphBuilder(request).Build(tree);
}

}  // namespace headrace::gather
