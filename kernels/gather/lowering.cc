#include "kernels/gather/lowering.h"

#include <algorithm>
#include <bit>

#include "kernels/gather/assembler.h"
#include "kernels/gather/limits.h"

namespace headrace::gather {
namespace {

using Kind = Instruction::Kind;

// A node's parameters.
constexpr int kImmediateSlot = kMaxRank;
constexpr int kLastSlot = kImmediateSlot + 1;
constexpr int kStartSlots = kLastSlot + 1;
constexpr int kStepSlots = kStartSlots + kMaxRank;

// Element `lane` of an axis that has only `length`.
Coordinate Fixed(int lane, int64_t length) {
  return {
      .lane = lane,
      .group = std::has_single_bit(static_cast<uint64_t>(length)) ? static_cast<int>(length) : 1};
}

class Lowerer {
 public:
  Lowerer(const Graph& graph, const Partition& partition, const Traversal& traversal)
      : graph_(graph),
        partition_(partition),
        traversal_(traversal),
        stage_({.index_dtype = traversal.index_dtype, .width = traversal.width}),
        code_(stage_) {}

  Stage Run(const Partition::Part& part) && {
    for (const Place& place : part.destinations) {
      stage_.addresses.emplace_back(stage_.words.size(), place);
      stage_.words.push_back(0);
    }
    const Node& first = graph_[part.nodes[0]];
    const bool reduces = part.makes_home && first.kind == Node::Kind::kReduction;
    for (const int node : part.nodes) {
      for (int lane = 0; lane < traversal_.width; ++lane) {
        const Coordinates at = reduces ? Domain(first.operands[0], first.reduced_axes, lane)
                                       : Domain(part.nodes[0], 0, lane);
        const int value = part.makes_home ? Compute(node, at) : Element(node, at);
        if (!part.destinations.empty()) stage_.results.push_back(value);
      }
    }
    if (!overflowed()) code_.Finish();
    return std::move(stage_);
  }

 private:
  bool overflowed() const { return stage_.code.size() > kMaxInstructions; }

  // The coordinates in `node` of one lane at the current position and step.
  Coordinates Domain(int node, unsigned reduced_axes, int lane) {
    const Shape& shape = graph_[node].shape;
    const int width = traversal_.width;
    std::vector<int> kept;
    std::vector<int> reduced;
    for (int axis = 0; axis < std::ssize(shape) - int{traversal_.whole_rows}; ++axis) {
      ((reduced_axes >> axis & 1) != 0 ? reduced : kept).push_back(axis);
    }
    Coordinates at(shape.size());
    int position = code_.Emit({Kind::kPosition, code_.index_dtype()});
    int step = code_.Emit({Kind::kStep, code_.index_dtype()});
    if (traversal_.whole_rows) {
      at.back() = Fixed(lane, width);
    } else if (width > 1) {
      int& along = (reduced_axes >> (shape.size() - 1) & 1) != 0 ? step : position;
      along =
          code_.Apply(Operation::kMultiply, {along, code_.Constant(width, code_.index_dtype())});
      at.back() = {.lane = lane, .group = width};
    }
    code_.Unravel(position, node, shape, kept, at);
    code_.Unravel(step, node, shape, reduced, at);
    return at;
  }

  // The element of `node` that is found at `at` once it is broadcast to `shape`.
  int Broadcast(int node, std::span<const int64_t> shape, const Coordinates& at) {
    const Shape& own = graph_[node].shape;
    const size_t skipped = shape.size() - own.size();
    Coordinates own_at(own.size());
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] == shape[skipped + axis]) own_at[axis] = at[skipped + axis];
    }
    return Element(node, own_at);
  }

  int Element(int node, const Coordinates& at) {
    if (overflowed()) return 0;
    if (const auto known = elements_.find({node, at}); known != elements_.end()) {
      return known->second;
    }
    const int value = partition_.homes[node].has_value() ? Load(node, at) : Compute(node, at);
    return elements_[{node, at}] = value;
  }

  int Load(int node, const Coordinates& at) {
    const Coordinate flat = code_.Ravel(node, graph_[node].shape, at);
    return code_.Emit({.kind = Kind::kLoad,
                       .dtype = graph_[node].dtype,
                       .operand_count = 1,
                       .operands = {code_.Whole({flat.value})},
                       .immediate = code_.Address(node, *partition_.homes[node]),
                       .lane = static_cast<int16_t>(flat.lane),
                       .group = static_cast<int16_t>(flat.group)});
  }

  // For a reduction, `at` is in its operand and the result is what it takes in.
  int Compute(int number, const Coordinates& at) {
    const Node& node = graph_[number];
    if (node.kind == Node::Kind::kConstant) return Immediate(number, node.dtype);
    if (node.kind == Node::Kind::kSubscript) return Subscripted(number, at);
    if (node.kind == Node::Kind::kOperation) {
      std::array<int, 3> operands = {};
      for (size_t i = 0; i < node.operands.size(); ++i) {
        operands[i] = Broadcast(node.operands[i], node.shape, at);
      }
      return code_.Apply(node.operation, operands);
    }
    const int value = Element(node.operands[0], at);
    if (node.kind == Node::Kind::kCast) return code_.Cast(value, node.dtype);
    if (node.kind == Node::Kind::kCoordinate) return Resolve(number, at, value);
    if (node.kind == Node::Kind::kExponent) Require(NotNegative(value), number, at, value);
    return value;
  }

  int Immediate(int node, DType dtype) {
    return code_.Parameter(node, kImmediateSlot, graph_[node].immediate, dtype);
  }

  int NotNegative(int value) {
    return code_.Apply(Operation::kGreaterEqual, {value, code_.Constant(0, code_.DTypeOf(value))});
  }

  void Require(int condition, int node, const Coordinates& at, int value) {
    const int position = code_.Whole(code_.Ravel(node, graph_[node].shape, at));
    code_.Emit({.kind = Kind::kCheck,
                .dtype = DType::kBool,
                .operand_count = 3,
                .operands = {condition, position, value},
                .immediate = partition_.CheckNumber(node)});
  }

  // The coordinate that the index `raw` stands for under the request's mode.
  int Resolve(int node, const Coordinates& at, int raw) {
    const DType given = code_.DTypeOf(raw);
    const bool is_signed = KindOf(given) == DTypeKind::kSigned;
    const bool narrow = SizeOf(given) <= 4 && code_.index_dtype() == DType::kInt32;
    DType dtype = is_signed ? DType::kInt64 : DType::kUint64;
    if (narrow) dtype = is_signed ? DType::kInt32 : DType::kUint32;
    int index = code_.Cast(raw, dtype);
    const int size = Immediate(node, dtype);
    if (graph_.mode() == IndexMode::kWrap) {
      return code_.Cast(code_.Apply(Operation::kRemainder, {index, size}), code_.index_dtype());
    }
    if (graph_.mode() == IndexMode::kClip) {
      const int last = code_.Parameter(node, kLastSlot, graph_[node].immediate - 1, dtype);
      index = code_.Apply(Operation::kMaximum, {index, code_.Constant(0, dtype)});
      return code_.Cast(code_.Apply(Operation::kMinimum, {index, last}), code_.index_dtype());
    }
    const bool raises = graph_.mode() == IndexMode::kRaise;
    if (raises && is_signed) index = code_.Apply(Operation::kFromEnd, {index, size});
    const int inside = code_.Apply(Operation::kInside, {index, size});
    if (graph_[node].check.has_value()) Require(inside, node, at, raw);
    return code_.Apply(Operation::kWhere, {inside, code_.Cast(index, code_.index_dtype()),
                                           code_.Constant(raises ? 0 : -1, code_.index_dtype())});
  }

  Coordinate Sliced(int node, int axis, const Coordinate& from) {
    const AxisMap& map = graph_[node].axes[axis];
    if (map.kind == AxisMap::Kind::kSame) return from;
    const int start = code_.Parameter(node, kStartSlots + axis, map.start, code_.index_dtype());
    if (map.kind == AxisMap::Kind::kShifted) {
      return {code_.Apply(Operation::kAdd, {code_.Whole({from.value}), start}), from.lane};
    }
    const int step = code_.Parameter(node, kStepSlots + axis, map.step, code_.index_dtype());
    const int stride = code_.Apply(Operation::kMultiply, {code_.Whole(from), step});
    return {code_.Apply(Operation::kAdd, {stride, start})};
  }

  int Subscripted(int number, const Coordinates& at) {
    const Node& node = graph_[number];
    Coordinates source_at;
    std::optional<int> lowest;  // Of the coordinates that may ask for the fill.
    for (int axis = 0; axis < std::ssize(node.axes); ++axis) {
      const AxisMap& map = node.axes[axis];
      if (map.kind == AxisMap::Kind::kFixed) {
        const int64_t length = graph_[node.operands[0]].shape[axis];
        source_at.push_back(Fixed(static_cast<int>(map.start), length));
      } else if (map.kind == AxisMap::Kind::kLookedUp) {
        int value =
            Broadcast(node.operands[map.from], std::span(node.shape).first(node.lookup_end), at);
        if (graph_.mode() == IndexMode::kFill) {
          lowest = lowest.has_value() ? code_.Apply(Operation::kMinimum, {*lowest, value}) : value;
          value = code_.Apply(Operation::kMaximum, {value, code_.Whole({})});
        }
        source_at.push_back({value});
      } else {
        source_at.push_back(Sliced(number, axis, at[map.from]));
      }
    }
    const int value = Element(node.operands[0], source_at);
    if (!lowest.has_value()) return value;
    return code_.Apply(Operation::kWhere,
                       {NotNegative(*lowest), value, Immediate(number, node.dtype)});
  }

  const Graph& graph_;
  const Partition& partition_;
  const Traversal traversal_;
  Stage stage_;
  Assembler code_;
  absl::flat_hash_map<std::pair<int, Coordinates>, int> elements_;
};

}  // namespace

Stage Lower(const Graph& graph, const Partition& partition, const Partition::Part& part,
            const Traversal& traversal) {
  return Lowerer(graph, partition, traversal).Run(part);
}

}  // namespace headrace::gather
