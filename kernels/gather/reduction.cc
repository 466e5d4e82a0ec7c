#include "kernels/gather/reduction.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/core/status.h"
#include "kernels/gather/elementwise.h"

namespace headrace::gather {
namespace {

DType WidestInteger(DType dtype) {
  return KindOf(dtype) == DTypeKind::kUnsigned ? DType::kUint64 : DType::kInt64;
}

DType ResultDType(Reducer reducer, DType dtype) {
  if (GivesPosition(reducer)) return DType::kInt64;
  if (IsFloat(dtype) || !Adds(reducer)) return dtype;
  return reducer == Reducer::kMean ? DType::kFloat64 : WidestInteger(dtype);
}

// Accumulators take only these few dtypes.
DType FedDType(Reducer reducer, DType dtype) {
  if (IsFloat(dtype)) return dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
  if (!Adds(reducer) && (SizeOf(dtype) < 4 || dtype == DType::kInt32)) return DType::kInt32;
  return reducer == Reducer::kMean ? DType::kFloat64 : WidestInteger(dtype);
}

// A node for the reduction, without its shape.
absl::StatusOr<Node> Start(Graph& graph, Reducer reducer, int values) {
  const DType dtype = graph[values].dtype;
  if (dtype == DType::kBfloat16) {
    return Invalid("reductions are not defined for bfloat16; cast it first");
  }
  return Node{.kind = Node::Kind::kReduction,
              .dtype = ResultDType(reducer, dtype),
              .operands = {graph.Cast(values, FedDType(reducer, dtype))},
              .reducer = reducer};
}

int Zeros(Graph& graph, DType dtype, const Shape& shape) {
  return graph.Add({Node::Kind::kSubscript, dtype, shape, {*graph.As(Number(), dtype)}});
}

// Element `index` of the one axis that `reduction` reduces.
int ElementOf(Graph& graph, const Node& reduction, int index) {
  const Node& values = graph[reduction.operands[0]];
  Node element = {Node::Kind::kSubscript, values.dtype, reduction.shape, reduction.operands};
  int from = 0;
  for (int axis = 0; axis < values.rank(); ++axis) {
    const bool reduced = reduction.Reduces(axis);
    element.axes.push_back(reduced ? AxisMap{AxisMap::Kind::kFixed, 0, index}
                                   : AxisMap{AxisMap::Kind::kSame, from});
    if (!reduced || reduction.rank() == values.rank()) ++from;
  }
  return graph.Add(std::move(element));
}

// A short reduction as element-wise operations, which fuse with what follows them too. A sum is
// NumPy's own, from 0 and in order. A mean is taken in float64, as a long one is.
absl::StatusOr<int> Unroll(Graph& graph, const Node& reduction, int length) {
  const Reducer reducer = reduction.reducer;
  const Operation extreme = reducer == Reducer::kMin ? Operation::kMinimum : Operation::kMaximum;
  const DType dtype =
      reducer == Reducer::kMean ? DType::kFloat64 : graph[reduction.operands[0]].dtype;
  int total = Adds(reducer) ? *graph.As(Number(), dtype) : ElementOf(graph, reduction, 0);
  for (int index = Adds(reducer) ? 0 : 1; index < length; ++index) {
    ASSIGN_OR_RETURN(total, Apply(graph, Adds(reducer) ? Operation::kAdd : extreme,
                                  {total, ElementOf(graph, reduction, index)}));
  }
  if (reducer == Reducer::kMean) {
    ASSIGN_OR_RETURN(total, Apply(graph, Operation::kDivide, {total, Number(1.0 * length)}));
  }
  return graph.Cast(total, reduction.dtype);
}

}  // namespace

absl::StatusOr<int> Reduce(Graph& graph, Reducer reducer, int values,
                           const std::optional<Shape>& axes, bool keepdims) {
  const Shape shape = graph[values].shape;
  const int rank = graph[values].rank();
  ASSIGN_OR_RETURN(Node node, Start(graph, reducer, values));
  if (!axes.has_value()) node.reduced_axes = (1U << rank) - 1;
  for (const int64_t given : axes.value_or(Shape())) {
    if (rank == 0 && (given == 0 || given == -1) && reducer != Reducer::kMean) {
      continue;  // As NumPy.
    }
    if (given < -rank || given >= rank) {
      return Invalid("axis is ", given, ", but the shape is ", ToString(shape));
    }
    const int axis = static_cast<int>(given < 0 ? given + rank : given);
    if (node.Reduces(axis)) return Invalid("axis ", axis, " is named twice");
    node.reduced_axes |= 1U << axis;
  }
  int64_t length = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (node.Reduces(axis)) length *= shape[axis];
    if (!node.Reduces(axis) || keepdims) node.shape.push_back(node.Reduces(axis) ? 1 : shape[axis]);
  }
  if (length == 0 && !Adds(reducer)) {
    return Invalid("an empty axis has no minimum or maximum; the shape is ", ToString(shape));
  }
  if (reducer == Reducer::kMean) node.immediate = *ElementBits(double{NAN}, node.dtype);

  const bool is_short =
      std::has_single_bit(node.reduced_axes) && length > 0 && length <= kMaxUnrolled;
  if (is_short && !GivesPosition(reducer) &&
      graph[values].elements() >= graph.thresholds().unrolled_elements) {
    return Unroll(graph, node, static_cast<int>(length));
  }
  return graph.Add(std::move(node));
}

absl::StatusOr<int> ReduceSegments(Graph& graph, Reducer reducer, int values, int offsets) {
  if (graph[values].rank() == 0) return Invalid("values is a single number; expected an array");
  if (const Node& given = graph[offsets];
      !IsInteger(given.dtype) || given.rank() != 1 || given.elements() == 0) {
    return Invalid("offsets is ", Name(given.dtype), " ", ToString(given.shape),
                   "; expected a vector of integers, one more than there are segments");
  }
  ASSIGN_OR_RETURN(Node node, Start(graph, reducer, values));
  node.operands.push_back(offsets);
  node.reduced_axes = 1;
  const Shape shape = node.shape = graph[values].shape;
  node.check = Check{Check::Kind::kOffsets, node.shape[0]};
  node.shape[0] = graph[offsets].elements() - 1;
  if (shape.size() > 1 && graph[values].elements() == 0 && std::ranges::count(node.shape, 0) > 0) {
    // There is nothing to compute, but the offsets are still checked.
    const int rows = Zeros(graph, DType::kInt64, {shape[0]});
    RETURN_IF_ERROR(ReduceSegments(graph, Reducer::kSum, rows, offsets).status());
    return Zeros(graph, node.dtype, node.shape);
  }
  if (reducer != Reducer::kSum) {
    ASSIGN_OR_RETURN(node.immediate, graph.FillBits(node.dtype));
  }
  return graph.Add(std::move(node));
}

}  // namespace headrace::gather
