#include "kernels/gather/lowering.h"

#include "absl/container/flat_hash_map.h"
#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

constexpr int kMaxInstructions = 4096;

// One instruction for each axis of an array: the element that is wanted.
using Coordinates = absl::InlinedVector<int, 4>;

// Stands for a coordinate that is always 0.
constexpr int kZero = -1;

class Lowerer {
 public:
  Lowerer(const std::vector<Node>& graph, int inputs, IndexMode mode)
      : graph_(graph), shape_(graph.back().type.shape()), mode_(mode) {
    lowered_.row.resize(kFirstInputWord + inputs);
    lowered_.row[kCountWord] = graph.back().type.elements();
  }

  absl::StatusOr<Lowered> Run() && {
    position_ = Emit({Instruction::Kind::kPosition, DType::kInt64});
    domain_.resize(shape_.size());
    int rest = position_;
    for (int axis = static_cast<int>(shape_.size()) - 1; axis >= 0; --axis) {
      domain_[axis] = rest;
      if (axis == 0) break;
      const int size = Size(std::max<int64_t>(shape_[axis], 1));
      rest = Apply(Operation::kQuotient, {rest, size});
      domain_[axis] =
          Apply(Operation::kSubtract, {domain_[axis], Apply(Operation::kMultiply, {rest, size})});
    }
    lowered_.expression.result = Element(static_cast<int>(graph_.size()) - 1, domain_);
    lowered_.expression.row_words = static_cast<int>(lowered_.row.size());
    if (code().size() > kMaxInstructions) {
      return Invalid("expression needs ", code().size(), " instructions; the limit is ",
                     kMaxInstructions);
    }
    return std::move(lowered_);
  }

 private:
  std::vector<Instruction>& code() { return lowered_.expression.code; }

  int Emit(const Instruction& instruction) {
    const auto [known, is_new] = numbers_.try_emplace(instruction, code().size());
    if (is_new) code().push_back(instruction);
    return known->second;
  }

  int Parameter(DType dtype, uint64_t bits) {
    lowered_.row.push_back(bits);
    return Emit({.kind = Instruction::Kind::kParameter,
                 .dtype = dtype,
                 .immediate = static_cast<int>(lowered_.row.size()) - 1});
  }

  int Size(int64_t size) { return Parameter(DType::kInt64, size); }

  int Zero() {
    if (zero_ == kZero) zero_ = Size(0);
    return zero_;
  }

  int Cast(int value, DType dtype) {
    if (code()[value].dtype == dtype) return value;
    return Emit({Instruction::Kind::kCast, dtype, {}, 1, {value}});
  }

  int Apply(Operation operation, std::array<int, 3> operands) {
    const OperationInfo& info = Info(operation);
    const DType dtype = info.typing == Typing::kComparison
                            ? DType::kBool
                            : code()[operands[info.operands - 1]].dtype;
    return Emit({Instruction::Kind::kOperation, dtype, operation,
                 static_cast<uint8_t>(info.operands), operands});
  }

  // The row-major position of `at` in an array of `shape`.
  int Offset(const Shape& shape, const Coordinates& at) {
    if (shape == shape_ && at == domain_) return position_;
    int offset = kZero;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (offset == kZero) {
        offset = at[axis];
        continue;
      }
      offset = Apply(Operation::kMultiply, {offset, Size(shape[axis])});
      if (at[axis] != kZero) offset = Apply(Operation::kAdd, {offset, at[axis]});
    }
    return offset == kZero ? Zero() : offset;
  }

  // Where `node` is read when it is broadcast to `shape` and that is read at `at`.
  Coordinates Broadcasted(int node, const Shape& shape, const Coordinates& at) const {
    const Shape& own = graph_[node].type.shape();
    const size_t skipped = shape.size() - own.size();
    Coordinates coordinates(own.size());
    for (size_t axis = 0; axis < own.size(); ++axis) {
      coordinates[axis] = own[axis] == shape[skipped + axis] ? at[skipped + axis] : kZero;
    }
    return coordinates;
  }

  int Element(int number, const Coordinates& at) {
    const Node& node = graph_[number];
    switch (node.kind) {
      case Node::Kind::kInput:
        return Emit({.kind = Instruction::Kind::kLoad,
                     .dtype = node.type.dtype(),
                     .operand_count = 1,
                     .operands = {Offset(node.type.shape(), at)},
                     .immediate = kFirstInputWord + static_cast<int>(node.immediate)});
      case Node::Kind::kConstant: return Parameter(node.type.dtype(), node.immediate);
      case Node::Kind::kCast: return Cast(Element(node.operands[0], at), node.type.dtype());
      case Node::Kind::kIndex: return Indexed(node, at);
      case Node::Kind::kOperation: break;
    }
    std::array<int, 3> operands = {};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const int operand = node.operands[i];
      operands[i] = Element(operand, Broadcasted(operand, node.type.shape(), at));
    }
    return Apply(node.operation, operands);
  }

  int Indexed(const Node& node, const Coordinates& at) {
    const Node& array = graph_[node.operands[0]];
    const int axes = static_cast<int>(node.operands.size()) - 1;
    const int leading = node.type.rank() - (array.type.rank() - axes);
    const Shape index_shape(node.type.shape().begin(), node.type.shape().begin() + leading);

    Coordinates source;
    int all_inside = kZero;
    for (int axis = 0; axis < axes; ++axis) {
      const int index = node.operands[axis + 1];
      const TensorType& type = graph_[index].type;
      const Coordinates index_at = Broadcasted(index, index_shape, at);
      const int raw = Element(index, index_at);
      const auto [coordinate, inside] = Resolve(raw, array.type.shape()[axis]);
      source.push_back(coordinate);
      if (mode_ == IndexMode::kFill) {
        all_inside = axis == 0 ? inside : Apply(Operation::kAnd, {all_inside, inside});
      } else if (mode_ == IndexMode::kRaise) {
        Emit({.kind = Instruction::Kind::kCheck,
              .dtype = DType::kBool,
              .operand_count = 3,
              .operands = {inside, Offset(type.shape(), index_at), Cast(raw, DType::kInt64)},
              .immediate = static_cast<int>(lowered_.sites.size())});
        lowered_.sites.push_back({Quoted(array.name), axis, array.type.shape()[axis], type});
      }
    }
    source.insert(source.end(), at.begin() + leading, at.end());
    const int value = Element(node.operands[0], source);
    if (mode_ != IndexMode::kFill) return value;
    return Apply(Operation::kWhere,
                 {all_inside, value, Parameter(node.type.dtype(), node.immediate)});
  }

  // A coordinate on an axis of `extent` for the index `raw`, and whether it was in range.
  std::pair<int, int> Resolve(int raw, int64_t extent) {
    const bool is_signed = KindOf(code()[raw].dtype) == DTypeKind::kSigned;
    const DType wide = is_signed ? DType::kInt64 : DType::kUint64;
    const int size = Size(extent);
    int index = Cast(raw, wide);
    if (mode_ == IndexMode::kWrap) {
      return {Cast(Apply(Operation::kModulo, {index, Cast(size, wide)}), DType::kInt64), kZero};
    }
    const int negative = Apply(Operation::kLess, {index, Cast(Zero(), wide)});
    if (is_signed && mode_ != IndexMode::kFill) {
      const int moved = mode_ == IndexMode::kClip ? Zero() : Apply(Operation::kAdd, {index, size});
      index = Apply(Operation::kWhere, {negative, moved, index});
    }
    const int inside =
        Apply(Operation::kLess, {Cast(index, DType::kUint64), Cast(size, DType::kUint64)});
    const int otherwise = mode_ == IndexMode::kClip ? Size(extent - 1) : Zero();
    return {Apply(Operation::kWhere, {inside, Cast(index, DType::kInt64), otherwise}), inside};
  }

  const std::vector<Node>& graph_;
  const Shape shape_;  // Of the result.
  const IndexMode mode_;
  int position_ = 0;
  int zero_ = kZero;
  Coordinates domain_;
  absl::flat_hash_map<Instruction, int> numbers_;
  Lowered lowered_;
};

}  // namespace

absl::StatusOr<Lowered> Lower(const std::vector<Node>& graph, int inputs, IndexMode mode) {
  return Lowerer(graph, inputs, mode).Run();
}

}  // namespace headrace::gather
