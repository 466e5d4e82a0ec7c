// Writing a stage's instructions, and the arithmetic on coordinates.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "kernels/core/tensor_type.h"
#include "kernels/gather/program.h"

namespace headrace::gather {

// A place on one axis: the value of an instruction, plus a number that is known now.
struct Coordinate {
  static constexpr int kZero = -1;

  int value = kZero;
  int lane = 0;
  int group = 1;  // A power of two above `lane` that divides the value, if more than 1.

  bool operator==(const Coordinate&) const = default;
  template <typename H>
  friend H AbslHashValue(H h, const Coordinate& c) {
    return H::combine(std::move(h), c.value, c.lane, c.group);
  }
};
using Coordinates = absl::InlinedVector<Coordinate, 3>;

// Gives equal instructions one number. What it writes never depends on the value of a parameter.
class Assembler {
 public:
  explicit Assembler(Stage& stage) : stage_(stage) {}

  DType index_dtype() const { return stage_.index_dtype; }
  DType DTypeOf(int value) const { return stage_.code[value].dtype; }

  int Emit(const Instruction& instruction);
  int Constant(int value, DType dtype);
  int Cast(int value, DType dtype);
  int Apply(Operation operation, std::array<int, 3> operands);

  // A node's numbers are told apart by a `slot` of the caller's choice, from kMaxRank up.
  int Parameter(int node, int slot, uint64_t bits, DType dtype);
  int Address(int node, const Place& place);

  // The coordinate as one value.
  int Whole(const Coordinate& coordinate);

  // Sets `at` on `axes` of a node's shape from `flat`, a row-major position over just those.
  void Unravel(int flat, int node, const Shape& shape, std::span<const int> axes, Coordinates& at);

  // The row-major position of `at` in a node's shape.
  Coordinate Ravel(int node, const Shape& shape, const Coordinates& at);

  // Drops what no result or check needs, and moves the loads forward so that they overlap.
  void Finish();

 private:
  struct Division {
    int dividend;
    int quotient;
    int64_t divisor;
  };

  int Extent(int node, const Shape& shape, int axis);
  int Divide(int dividend, int node, const Shape& shape, int axis);

  Stage& stage_;
  absl::flat_hash_map<Instruction, int> numbers_;
  absl::flat_hash_map<std::pair<int, int>, int> words_;  // By node and slot.
  absl::flat_hash_map<int, Division> divisions_;         // By remainder.
};

}  // namespace headrace::gather
