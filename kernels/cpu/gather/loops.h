// The tight loops that the interpreter strings together.
#pragma once

#include <span>

#include "kernels/core/scalar.h"
#include "kernels/gather/operations.h"

namespace headrace::cpu {

// Points `at` up to `at + count` of a block, along which either the position or the step counts up.
struct Piece {
  Int64 position;  // Of the first point,
  Int64 step;      // as is this.
  int unit;        // The number that the caller gave the first point's position.
  int at;
  int count;
};

inline void Prefetch(const void* from, int64_t bytes) {
  constexpr int kLineBytes = 64;
  for (int64_t i = 0; i < bytes; i += kLineBytes) {
    __builtin_prefetch(static_cast<const char*>(from) + i);
  }
}

// Sets `count` elements of `result`, which overlaps no operand.
using Loop = void (*)(void* result, const void* const* operands, int count);

// `dtype` is that of the last operand.
Loop OperationLoop(gather::Operation operation, DType dtype);
Loop CastLoop(DType to, DType from);

// The operands are the offsets and the array.
Loop LoadLoop(DType dtype, DType index_dtype);

// `starts` has two elements for each piece, from which a sequence goes on: level, or evenly.
// Returns where the elements for the whole block are, which is `room` unless they already lie in
// `array`.
using PieceLoop = const void* (*)(void* room, std::span<const Piece> pieces, const void* starts,
                                  const void* array);

// Gives the sequences themselves.
PieceLoop SpreadLoop(DType dtype);

// Takes the sequences as offsets into the array.
PieceLoop RampLoadLoop(DType dtype, DType index_dtype);

}  // namespace headrace::cpu
