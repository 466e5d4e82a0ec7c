// Interprets a stage over blocks of points, so that each instruction is a tight loop on data in the
// first-level cache.
//
// A block is made of pieces of rows. Along a piece, most arithmetic on coordinates gives values
// that stay level or rise evenly. Those are computed only at its first two points, and a load of
// elements that adjoin throughout the block copies nothing.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/gather/loops.h"
#include "kernels/gather/program.h"

namespace headrace::cpu {

// For one thread and one item. A point is a position and a step.
class Interpreter {
 public:
  static constexpr int kBlock = 1024;

  // Fewer points than this do not repay a piece of their own.
  static constexpr int kShortestRow = 8;

  // What counts up along a piece.
  enum class Walk : uint8_t { kPositions, kSteps };

  // Is called when a block has been evaluated. It must outlive the interpreter.
  using Consumer = absl::FunctionRef<void(const Interpreter*)>;

  // A block will have at most `most_points`, nor more than kBlock.
  Interpreter(const gather::Stage& stage, const gather::Job& job, Walk walk, int64_t most_points,
              Consumer consume);

  // Offers the job the first failure.
  ~Interpreter();

  // Adds `count` points of the walk, at most `most_points`, and evaluates any block that is full.
  // How they are cut into pieces does not depend on what was added before.
  void Add(Int64 position, Int64 step, Int64 count, int unit = 0) {
    if (points_ + count > most_points_) Flush();  // A block of one run seldom needs copying.
    Int64& along = walk_ == Walk::kSteps ? step : position;
    for (Int64 row_end = ends_with_row_ ? along - along % job_.row : along; count > 0;) {
      if (along >= row_end) row_end += ends_with_row_ ? job_.row : count;
      const auto taken =
          static_cast<int>(std::min<Int64>(std::min(count, row_end - along), kBlock));
      if (points_ + taken > most_points_ || piece_count_ == most_pieces_) Flush();
      pieces_[piece_count_++] = {position, step, unit, points_, taken};
      points_ += taken;
      along += taken;
      if (walk_ == Walk::kPositions) unit += taken;
      count -= taken;
    }
  }

  // Evaluates what has been added.
  void Flush();

  // For the consumer: the block, and the values of the stage's results[`result`] in it.
  std::span<const Piece> pieces() const { return std::span(pieces_).first(piece_count_); }
  const void* Result(int result) const { return values_[stage_.results[result]].whole; }

  gather::Failure& failure() { return failure_; }

 private:
  static constexpr int kMostPieces = kBlock / kShortestRow;

  // How a value goes from point to point of a piece.
  enum class Form : uint8_t { kLevel, kRamp, kAny };

  struct Value {
    Form form = Form::kLevel;
    int uses = 0;    // That are still to be given registers.
    int number = 0;  // Of its register, which holds `starts` and `room`.
    Loop loop = nullptr;
    PieceLoop expand = nullptr;   // Makes `whole` from its own starts, or from a load's offsets'.
    void* starts = nullptr;       // Two points of each piece, unless the form is kAny.
    void* room = nullptr;         // For all points.
    const void* whole = nullptr;  // That, or the array that it would copy.
    intptr_t jump = 0;            // How far that moved for the last block.
  };

  Form FormOf(const gather::Instruction& instruction);
  void Fill(const gather::Instruction& fixed, void* to, int count) const;
  void NeedWhole(int number);
  void AssignRegisters();
  void Start(Value& coordinate, Int64 Piece::* first) const;
  void Execute(const gather::Instruction& instruction, Value& value);
  void Expand(Value& value, const void* starts, const void* array, int element_bytes) const;
  void Check(const gather::Instruction& check, const void* const* operands, int count);

  const gather::Stage& stage_;
  const gather::Job& job_;
  const Walk walk_;
  const Consumer consume_;
  const int most_points_;
  const int most_pieces_;
  bool ends_with_row_ = false;  // Whether a piece must.
  std::vector<Value> values_;   // For each instruction.
  std::unique_ptr<uint64_t[]> memory_;
  std::array<Piece, kMostPieces> pieces_;
  int piece_count_ = 0;
  int points_ = 0;
  gather::Failure failure_;
};

}  // namespace headrace::cpu
