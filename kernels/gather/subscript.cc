#include "kernels/gather/subscript.h"

#include <algorithm>

#include "kernels/core/status.h"

namespace headrace::gather {
namespace {

template <typename... Kinds>
int Count(std::span<const Index> indices) {
  return static_cast<int>(std::ranges::count_if(
      indices, [](const Index& index) { return (std::holds_alternative<Kinds>(index) || ...); }));
}

class SubscriptBuilder {
 public:
  SubscriptBuilder(Graph& graph, int source, const std::string& name)
      : graph_(graph),
        name_(name),
        source_shape_(graph[source].shape),
        node_({Node::Kind::kSubscript, graph[source].dtype, {}, {source}}) {}

  absl::StatusOr<int> Build(std::span<const Index> indices) && {
    const int named = Count<Operand, Slice>(indices);
    const int unnamed = static_cast<int>(source_shape_.size()) - named;
    if (unnamed < 0) {
      return Invalid(name_, " has ", source_shape_.size(), " axes, but ", named, " indices");
    }
    if (Count<Ellipsis>(indices) > 1) return Invalid("a subscript may have only one '...'");
    RETURN_IF_ERROR(BroadcastLookups(indices));

    // The lookups' shape stands where they do if they are neighbours, and otherwise first.
    const auto is_lookup = [](const Index& i) { return std::holds_alternative<Operand>(i); };
    const auto first = std::ranges::find_if(indices, is_lookup);
    const bool apart = !std::all_of(first, first + Count<Operand>(indices), is_lookup);
    for (auto index = indices.begin(); index != indices.end(); ++index) {
      if (index == (apart ? indices.begin() : first)) {
        node_.shape.insert(node_.shape.end(), lookup_shape_.begin(), lookup_shape_.end());
        node_.lookup_end = node_.rank();
      }
      if (const auto* lookup = std::get_if<Operand>(&*index)) RETURN_IF_ERROR(AddLookup(*lookup));
      if (const auto* slice = std::get_if<Slice>(&*index)) AddSlice(*slice);
      if (std::holds_alternative<NewAxis>(*index)) node_.shape.push_back(1);
      if (std::holds_alternative<Ellipsis>(*index)) {
        for (int i = 0; i < unnamed; ++i) AddSlice({});
      }
    }
    while (node_.axes.size() < source_shape_.size()) AddSlice({});
    if (graph_.mode() == IndexMode::kFill && node_.operands.size() > 1) {
      node_.gives_fill = true;
      node_.immediate = graph_.FillBits(node_.dtype).value_or(0);  // See Graph::CheckFills.
    }
    return graph_.Add(std::move(node_));
  }

 private:
  absl::Status BroadcastLookups(std::span<const Index> indices) {
    for (const Index& index : indices) {
      const auto* lookup = std::get_if<Operand>(&index);
      if (lookup == nullptr) continue;
      if (const DType dtype = graph_.TypeOf(*lookup).dtype; !IsInteger(dtype)) {
        return Invalid("an index of ", name_, " is ", Name(dtype), "; expected integers");
      }
      if (const int* array = std::get_if<int>(lookup)) {
        ASSIGN_OR_RETURN(lookup_shape_, Broadcast(lookup_shape_, graph_[*array].shape));
      }
    }
    return absl::OkStatus();
  }

  // Python's rules: bounds count from the end and stop at the ends.
  void AddSlice(const Slice& slice) {
    const int64_t size = source_shape_[node_.axes.size()];
    const int64_t step = slice.step.value_or(1);
    const int64_t before = step > 0 ? 0 : -1;
    const auto bound = [&](std::optional<int64_t> given, bool at_front) {
      if (!given.has_value()) return at_front ? before : size + before;
      return std::clamp(*given < 0 ? *given + size : *given, before, size + before);
    };
    const int64_t start = bound(slice.start, step > 0);
    const int64_t distance = (bound(slice.stop, step < 0) - start) * (step > 0 ? 1 : -1);
    const int64_t length = CeilDiv(std::max<int64_t>(distance, 0), std::abs(step));

    auto kind = slice.start.has_value() ? AxisMap::Kind::kShifted : AxisMap::Kind::kSame;
    if (slice.step.has_value()) kind = AxisMap::Kind::kStrided;
    node_.axes.push_back({kind, node_.rank(), start, step});
    node_.shape.push_back(length);
    node_.skips_elements |= length < size;
  }

  // The inner subscript of a[p[i]], made to give an index that is out of range where its own is.
  int PassingPaddingOn(int subscript) {
    Node inner = graph_[subscript];
    if (KindOf(inner.dtype) == DTypeKind::kUnsigned) inner.dtype = DType::kUint64;
    inner.operands[0] = graph_.Cast(inner.operands[0], inner.dtype);
    inner.immediate = ~uint64_t{0};
    inner.gives_fill = false;
    return graph_.Add(std::move(inner));
  }

  absl::Status AddLookup(const Operand& lookup) {
    const int axis = static_cast<int>(node_.axes.size());
    const int64_t size = source_shape_[axis];
    const Check check = {Check::Kind::kIndex, size, axis, name_};
    const bool raises = graph_.mode() == IndexMode::kRaise;
    const auto* plain = std::get_if<absl::int128>(std::get_if<Number>(&lookup));
    if (raises && plain != nullptr && (*plain < -size || *plain >= size)) {
      return IndexOutOfRange(ToString(*plain), check);
    }
    ASSIGN_OR_RETURN(const int given, graph_.AsArray(lookup));
    const int index = graph_[given].gives_fill ? PassingPaddingOn(given) : given;
    const Shape shape = graph_[index].shape;
    // NumPy does not look at an array of indices that is broadcast to nothing.
    const bool is_read = shape.empty() || std::ranges::count(lookup_shape_, 0) == 0;
    if (size == 0 && is_read) {
      return absl::OutOfRangeError(
          absl::StrCat("axis ", axis, " of ", name_, " is empty, so no index is in range"));
    }
    const bool checked = raises && plain == nullptr && (is_read || graph_[index].elements() == 0);
    node_.axes.push_back({AxisMap::Kind::kLookedUp, static_cast<int>(node_.operands.size())});
    node_.operands.push_back(graph_.Add({.kind = Node::Kind::kCoordinate,
                                         .dtype = DType::kInt64,
                                         .shape = shape,
                                         .operands = {index},
                                         .immediate = static_cast<uint64_t>(size),
                                         .check = checked ? std::optional(check) : std::nullopt,
                                         .subject = node_.operands[0] * kMaxRank + axis}));
    node_.skips_elements = true;
    return absl::OkStatus();
  }

  Graph& graph_;
  const std::string& name_;
  const Shape source_shape_;
  Shape lookup_shape_;
  Node node_;
};

}  // namespace

absl::StatusOr<int> Subscript(Graph& graph, int source, const std::string& name,
                              std::span<const Index> indices) {
  return SubscriptBuilder(graph, source, name).Build(indices);
}

absl::Status IndexOutOfRange(absl::string_view what, const Check& check) {
  return absl::OutOfRangeError(absl::StrCat("index ", what, " is out of range for axis ",
                                            check.axis, " of ", check.array, "; expected ",
                                            -check.size, " to ", check.size - 1));
}

}  // namespace headrace::gather
