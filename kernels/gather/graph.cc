#include "kernels/gather/graph.h"

#include <functional>
#include <numeric>

#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

// All that decides a node's value and its checks.
std::vector<int64_t> Identity(const Node& node) {
  std::vector<int64_t> identity = {static_cast<int64_t>(node.kind),
                                   static_cast<int64_t>(node.dtype),
                                   static_cast<int64_t>(node.immediate),
                                   static_cast<int64_t>(node.operation),
                                   static_cast<int64_t>(node.reducer),
                                   node.reduced_axes,
                                   node.lookup_end,
                                   node.subject,
                                   static_cast<int64_t>(node.check.has_value()),
                                   node.rank(),
                                   std::ssize(node.operands)};
  identity.insert(identity.end(), node.shape.begin(), node.shape.end());
  identity.insert(identity.end(), node.operands.begin(), node.operands.end());
  for (const AxisMap& axis : node.axes) {
    identity.insert(identity.end(),
                    {static_cast<int64_t>(axis.kind), axis.from, axis.start, axis.step});
  }
  return identity;
}

}  // namespace

int64_t Node::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Graph::Graph(const Request& request, bool specialised)
    : mode_(request.mode),
      fill_(request.fill),
      thresholds_(specialised ? request.thresholds
                              : Thresholds{INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}) {}

int Graph::Add(Node node) {
  if (node.kind != Node::Kind::kConstant) {
    const auto [known, is_new] = known_.try_emplace(Identity(node), size());
    if (!is_new) return known->second;
  }
  nodes_.push_back(std::move(node));
  return size() - 1;
}

int Graph::Cast(int node, DType dtype) {
  if (nodes_[node].dtype == dtype) return node;
  return Add({Node::Kind::kCast, dtype, nodes_[node].shape, {node}});
}

OperandType Graph::TypeOf(const Operand& operand) const {
  if (const int* node = std::get_if<int>(&operand)) return {nodes_[*node].dtype};
  return WeakType(std::get<Number>(operand));
}

absl::StatusOr<int> Graph::As(const Operand& operand, DType dtype) {
  if (const int* node = std::get_if<int>(&operand)) return Cast(*node, dtype);
  ASSIGN_OR_RETURN(const uint64_t bits, ElementBits(std::get<Number>(operand), dtype));
  return Add({.kind = Node::Kind::kConstant, .dtype = dtype, .immediate = bits});
}

absl::StatusOr<int> Graph::AsArray(const Operand& operand) {
  return As(operand, TypeOf(operand).dtype);
}

absl::StatusOr<uint64_t> Graph::FillBits(DType dtype) const {
  absl::StatusOr<uint64_t> bits = ElementBits(fill_, dtype);
  RETURN_IF_ERROR(Within("fill", bits.status()));
  return bits;
}

absl::Status Graph::CheckFills() const {
  std::vector<bool> needed(nodes_.size());
  for (const int result : results) needed[result] = true;
  for (int node = size() - 1; node >= 0; --node) {
    if (!needed[node]) continue;
    if (nodes_[node].gives_fill) RETURN_IF_ERROR(FillBits(nodes_[node].dtype).status());
    for (const int operand : nodes_[node].operands) needed[operand] = true;
  }
  return absl::OkStatus();
}

}  // namespace headrace::gather
