// The form in which back ends see a gather: typed, flat, and free of the caller's text.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "kernels/gather/operations.h"

namespace headrace::gather {

// One value, computed for each position of the result. Operands are earlier instructions.
struct Instruction {
  enum class Kind : uint8_t {
    kPosition,   // The row-major position.
    kParameter,  // The low bytes of word `immediate` of the item's row.
    kLoad,       // Element operands[0] of the array whose address is word `immediate`.
    kCast,
    kOperation,
    kCheck,  // Unless operands[0], offers BadIndex the value operands[2] at position operands[1]
             // of site `immediate`.
  };

  Kind kind;
  DType dtype;
  Operation operation = {};
  uint8_t operand_count = 0;
  std::array<int32_t, 3> operands = {};
  int32_t immediate = 0;

  bool operator==(const Instruction&) const = default;
  template <typename H>
  friend H AbslHashValue(H h, const Instruction& i) {
    return H::combine(std::move(h), i.kind, i.dtype, i.operation, i.operands, i.immediate);
  }
};

// An item's row of 64-bit words starts with these. Addresses of inputs, sizes and the caller's
// numbers follow, so none of them is part of the code.
enum RowWord : uint8_t { kCountWord, kBadIndexWord, kOutputWord, kFirstInputWord };

struct Expression {
  std::vector<Instruction> code;
  int result = 0;
  int row_words = 0;
};

// A back end that compiles expressions adds one of these to its registry.
class Compiler {
 public:
  using Compiled = std::shared_ptr<const void>;

  virtual ~Compiler() = default;

  // Calls `done` once, from any thread. Equal keys mean equal expressions.
  virtual void Compile(const std::string& key, const std::shared_ptr<const Expression>& expression,
                       absl::AnyInvocable<void(absl::StatusOr<Compiled>)> done) = 0;
};

struct GatherKernel {
  std::shared_ptr<const Expression> expression;
  const void* compiled;  // From the back end's Compiler, if it has one.
  const uint64_t* rows;  // On the device, one for each item.
  int items;
  int64_t longest;  // The most elements in any item's result.
};

}  // namespace headrace::gather
