// Interprets an expression over blocks of elements, so that each instruction is a tight loop on
// data in the first-level cache.
#include <atomic>
#include <cstring>
#include <numeric>
#include <vector>

#include "kernels/core/dispatch.h"
#include "kernels/core/tensor_type.h"
#include "kernels/cpu/device.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/gather/expression.h"
#include "kernels/gather/scalar_operations.h"

namespace headrace::cpu {
namespace {

using gather::Instruction;

constexpr int kBlock = 256;
constexpr int64_t kGrainBlocks = 64;

// One instruction's values for a block.
struct Register {
  alignas(64) std::byte bytes[kBlock * 8];

  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(bytes);
  }
};

template <typename Result, typename... Operands>
void Map(Result (*function)(Operands...), Register& result, Register* const* operands, int count) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    const std::tuple from = {operands[kIndex]->as<Operands>()...};
    Result* const to = result.as<Result>();
#pragma omp simd
    for (int i = 0; i < count; ++i) to[i] = function(std::get<kIndex>(from)[i]...);
  }(std::index_sequence_for<Operands...>());
}

template <typename T>
constexpr unsigned KindBit() {
  if constexpr (kSame<T, Bool>) return gather::kBools;
  return kIsHalf<T> || kIsReal<T> ? gather::kFloats : gather::kIntegers;
}

template <typename T>
[[gnu::flatten]] void Operate(gather::Operation operation, Register& result,
                              Register* const* operands, int count) {
  switch (operation) {
#define X(function, ...)                                                              \
  case gather::Operation::k##function:                                                \
    if constexpr ((Info(gather::Operation::k##function).kinds & KindBit<T>()) != 0) { \
      Map(gather::function<T>, result, operands, count);                              \
    }                                                                                 \
    return;
    HR_GATHER_OPERATIONS(X)
#undef X
  }
}

class Interpreter {
 public:
  Interpreter(const gather::Expression& expression, const uint64_t* row)
      : expression_(expression),
        row_(row),
        registers_(std::make_unique_for_overwrite<Register[]>(expression.code.size())) {}

  void RunBlock(int64_t first, int count) {
    for (size_t i = 0; i < expression_.code.size(); ++i) {
      Execute(expression_.code[i], registers_[i], first, count);
    }
    const int64_t size = SizeOf(expression_.code[expression_.result].dtype);
    std::memcpy(Address<std::byte>(gather::kOutputWord) + first * size,
                registers_[expression_.result].bytes, count * size);
    parameters_set_ = true;
  }

 private:
  template <typename T>
  T* Address(int word) const {
    return std::bit_cast<T*>(row_[word]);
  }

  void Execute(const Instruction& instruction, Register& result, int64_t first, int count) {
    Register* operands[3] = {};
    for (int i = 0; i < instruction.operand_count; ++i) {
      operands[i] = &registers_[instruction.operands[i]];
    }
    // The dtype of the last operand, which for an operation is the one that it works in.
    const auto operand_dtype = [&] {
      return expression_.code[instruction.operands[instruction.operand_count - 1]].dtype;
    };
    switch (instruction.kind) {
      case Instruction::Kind::kPosition:
        return std::iota(result.as<Int64>(), result.as<Int64>() + count, first);
      case Instruction::Kind::kParameter:
        if (parameters_set_) return;
        return WithWordType(SizeOf(instruction.dtype), [&]<typename T>(T) {
          std::fill_n(result.as<T>(), count, static_cast<T>(row_[instruction.immediate]));
        });
      case Instruction::Kind::kLoad:
        return WithWordType(SizeOf(instruction.dtype), [&]<typename T>(T) {
          const T* array = Address<T>(instruction.immediate);
          for (int i = 0; i < count; ++i) result.as<T>()[i] = array[operands[0]->as<Int64>()[i]];
        });
      case Instruction::Kind::kCast:
        return WithElementType(instruction.dtype, [&]<typename To>(To) {
          WithElementType(operand_dtype(), [&]<typename From>(From) {
            const From* from = operands[0]->as<From>();
            std::transform(from, from + count, result.as<To>(),
                           [](From x) { return Convert<To>(x); });
          });
        });
      case Instruction::Kind::kOperation:
        return WithElementType(operand_dtype(), [&]<typename T>(T) {
          Operate<T>(instruction.operation, result, operands, count);
        });
      case Instruction::Kind::kCheck: return Check(instruction.immediate, operands, count);
    }
  }

  void Check(int site, Register* const* operands, int count) const {
    if (std::memchr(operands[0]->bytes, 0, count) == nullptr) return;
    auto* bad = Address<gather::BadIndex>(gather::kBadIndexWord);
    for (int i = 0; i < count; ++i) {
      if (operands[0]->as<Bool>()[i].byte != 0) continue;
      for (int word = 0; word < 4; ++word) {
        const Uint64 offer = gather::BadIndex::Word(word, site, operands[1]->as<Int64>()[i],
                                                    operands[2]->as<Int64>()[i]);
        const std::atomic_ref<Uint64> best(bad->words[word]);
        for (Uint64 seen = best; seen < offer && !best.compare_exchange_weak(seen, offer);) {
        }
      }
    }
  }

  const gather::Expression& expression_;
  const uint64_t* const row_;
  const std::unique_ptr<Register[]> registers_;
  bool parameters_set_ = false;
};

absl::Status Launch(Stream& stream, const gather::GatherKernel& kernel) {
  return Run(stream, [kernel] {
    for (int64_t item = 0; item < kernel.items; ++item) {
      const uint64_t* row = kernel.rows + item * kernel.expression->row_words;
      const auto count = static_cast<int64_t>(row[gather::kCountWord]);
      ParallelFor(CeilDiv(count, kBlock), kGrainBlocks, [&](int64_t begin, int64_t end) {
        Interpreter interpreter(*kernel.expression, row);
        for (int64_t first = begin * kBlock; first < end * kBlock; first += kBlock) {
          interpreter.RunBlock(first, static_cast<int>(std::min<int64_t>(kBlock, count - first)));
        }
      });
    }
  });
}

}  // namespace

void AddGather(Registry& registry) { registry.AddKernel<gather::GatherKernel>(Launch); }

}  // namespace headrace::cpu
