// The form in which back ends see a gather: typed, flat, and free of the caller's text.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "kernels/backend/plan.h"
#include "kernels/gather/accumulator.h"
#include "kernels/gather/job.h"
#include "kernels/gather/operations.h"

namespace headrace::gather {

// One value, computed at each position and step. Operands are earlier instructions.
struct Instruction {
  enum class Kind : uint8_t {
    kPosition,
    kStep,
    kConstant,   // The integer `immediate`.
    kParameter,  // The low bytes of word `immediate`.
    kLoad,       // Element operands[0] + `lane` of the array whose address is word `immediate`.
    kCast,
    kOperation,
    kCheck,  // Unless operands[0], check `immediate` fails: value operands[2] at position
             // operands[1].
  };

  Kind kind;
  DType dtype;
  Operation operation = {};
  uint8_t operand_count = 0;
  std::array<int32_t, 3> operands = {};
  int32_t immediate = 0;
  int16_t lane = 0;
  int16_t group = 1;  // A load may read this many elements from operands[0], a multiple of it.

  std::span<const int32_t> inputs() const { return std::span(operands).first(operand_count); }
  int cost() const { return kind == Kind::kOperation ? Info(operation).cost : 1; }

  bool operator==(const Instruction&) const = default;
  template <typename H>
  friend H AbslHashValue(H h, const Instruction& i) {
    return H::combine(std::move(h), i.kind, i.dtype, i.operation, i.operands, i.immediate, i.lane);
  }
};

// Where an array is.
struct Place {
  enum class Kind : uint8_t { kInput, kOutput, kWorkspace };

  Kind kind;
  int64_t at;  // Which input or output, or how many bytes into the workspace.

  bool operator==(const Place&) const = default;
};

// A stage whose only result is a function of one array of keys, which point all over arrays too
// large for the cache. A back end may do better by visiting the keys in another order.
struct Lookup {
  // The most scratch memory that it may take for that.
  static constexpr int64_t ScratchBytes(int64_t keys, DType result) {
    return keys * (SizeOf(result) == 8 ? 11 : 7) + (1 << 20);
  }

  int key = -1;              // The load of the keys.
  int64_t extent = 0;        // The elements in each of the large arrays,
  int64_t source_bytes = 0;  // and the bytes in all.
};

// One kernel. It computes arrays of one shape, or one reduction, or nothing but its checks.
struct Stage {
  // The code, which is the same for all programs with one key.
  DType index_dtype;
  int width = 1;  // How many neighbours on the last axis are computed together, each in a lane.
  bool folds_lanes = false;  // They share a step and an accumulator, and not a position.
  std::vector<Instruction> code;
  std::vector<int> results;  // `width` for each output, whose address is the word of its number.
  std::optional<Reducer> reducer;
  DType reduced_dtype = {};  // Of the reduction's output.
  std::optional<DType> offsets_dtype;
  std::optional<Lookup> lookup;

  // One item's row, and the addresses that are still to be filled in.
  Job job;
  std::vector<uint64_t> words;
  std::vector<std::pair<int, Place>> addresses;
  std::optional<Place> offsets;
  std::optional<Place> partials;
  double step_work = 0;  // As in Plan::Summary, for one step at one position.

  int outputs() const { return static_cast<int>(results.size()) / width; }
  int kept_lanes() const { return folds_lanes ? 1 : width; }
  DType ResultDType(int output) const { return code[results[output * width]].dtype; }
  int64_t row_bytes() const { return std::ssize(words) * 8 + int64_t{sizeof(Job)}; }
};

using Program = std::vector<Stage>;

// A back end that compiles programs adds one of these to its registry.
class Compiler {
 public:
  using Compiled = std::shared_ptr<const void>;

  virtual ~Compiler() = default;

  // Calls `done` once, from any thread. Equal keys mean equal code.
  virtual void Compile(const std::string& key, const std::shared_ptr<const Program>& program,
                       Requester requester,
                       absl::AnyInvocable<void(absl::StatusOr<Compiled>)> done) = 0;
};

// One stage, for some units of each item. A stage with a lookup comes with one item.
struct GatherKernel {
  std::shared_ptr<const Program> program;
  const void* compiled;  // From the back end's Compiler, if it has one.
  int stage = 0;
  const std::byte* rows = nullptr;  // On the device.
  int items = 0;
  int64_t threads = 0;  // The most units of any item, each counted once for each of its team.
};

}  // namespace headrace::gather
