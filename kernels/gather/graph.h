// A gather as operations on whole arrays, with every dtype, shape and cast explicit.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/gather/accumulator.h"
#include "kernels/gather/operations.h"
#include "kernels/gather/promotion.h"
#include "kernels/gather/request.h"

namespace headrace::gather {

// The longest axis that is written out element by element.
inline constexpr int kMaxUnrolled = 4;

// How a subscript finds the coordinate on one axis of its source.
struct AxisMap {
  enum class Kind : uint8_t {
    kSame,     // That on the result's axis `from`.
    kShifted,  // The same, plus `start`.
    kStrided,  // The same, times `step`, plus `start`.
    kFixed,    // `start`, as part of the code.
    kLookedUp  // The value of operand `from`.
  };

  Kind kind;
  int from = 0;
  int64_t start = 0;
  int64_t step = 1;
};

// What must hold of every element of a node's last operand.
struct Check {
  enum class Kind : uint8_t { kIndex, kOffsets, kExponent };

  Kind kind;
  int64_t size = 0;  // Of the axis that the indices or offsets point into.
  int axis = 0;
  std::string array;  // What to call that array.
};

struct Node {
  enum class Kind : uint8_t {
    kInput,     // Input number `immediate`.
    kConstant,  // The element whose bits are `immediate`.
    kCast,
    kOperation,   // Operands broadcast to this node's shape.
    kExponent,    // The operand, which must not be negative.
    kCoordinate,  // The operand as a place on an axis of size `immediate`; -1 asks for the fill.
    kSubscript,   // The first operand, through `axes`; `immediate` holds the bits of the fill.
    kReduction,   // Of the first operand, by the offsets in the second if there is one.
                  // `immediate` holds the bits of the result for no elements.
  };

  Kind kind;
  DType dtype;
  Shape shape;
  absl::InlinedVector<int, 3> operands;
  uint64_t immediate = 0;
  Operation operation = {};
  std::optional<Check> check;

  // Of a coordinate: tells apart the axes that it may be for, even where their sizes are equal.
  int subject = 0;

  // Of a subscript. The shape that its coordinates broadcast to ends before axis `lookup_end`.
  std::vector<AxisMap> axes;
  int lookup_end = 0;
  bool skips_elements = false;
  bool gives_fill = false;  // The request's, for an index that is out of range.

  Reducer reducer = {};
  unsigned reduced_axes = 0;  // A set.

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const;
  int64_t bytes() const { return elements() * SizeOf(dtype); }
  bool Reduces(int axis) const { return (reduced_axes >> axis & 1) != 0; }
};

// A node, or a number that has met no array yet.
using Operand = std::variant<int, Number>;
using Operands = absl::InlinedVector<Operand, 3>;

// Nodes, each after its operands. Adding one invalidates references to the others.
class Graph {
 public:
  // Without `specialised`, the request's thresholds are never met.
  Graph(const Request& request, bool specialised);

  IndexMode mode() const { return mode_; }
  const Thresholds& thresholds() const { return thresholds_; }

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](int node) const { return nodes_[node]; }

  // Returns an equal node if there is one. Constants all differ, so that their values have no
  // bearing on the code.
  int Add(Node node);

  int Cast(int node, DType dtype);
  OperandType TypeOf(const Operand& operand) const;

  // A node that holds `operand` as `dtype`, or as its own.
  absl::StatusOr<int> As(const Operand& operand, DType dtype);
  absl::StatusOr<int> AsArray(const Operand& operand);

  // The bits of the request's fill as an element of `dtype`.
  absl::StatusOr<uint64_t> FillBits(DType dtype) const;

  // Fails if a result depends on a subscript whose dtype cannot hold the fill.
  absl::Status CheckFills() const;

  std::vector<int> results;

 private:
  IndexMode mode_;
  Number fill_;
  Thresholds thresholds_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::vector<int64_t>, int> known_;
};

}  // namespace headrace::gather
