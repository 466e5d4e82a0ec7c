#include "kernels/cuda/gather/source.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "kernels/cuda/gather/prelude.h"

namespace headrace::cuda {
namespace {

using gather::Instruction;

absl::string_view TypeName(DType dtype) {
  constexpr std::array<absl::string_view, kDTypes.size()> kNames = {
      "Bool",     "signed char", "short",   "int",      "Int64", "unsigned char", "unsigned short",
      "unsigned", "Uint64",      "Float16", "Bfloat16", "float", "double"};
  return kNames[static_cast<int>(dtype) - 1];
}

std::string Statement(const Instruction& instruction, size_t number) {
  const auto& [a, b, c] = instruction.operands;
  const absl::string_view type = TypeName(instruction.dtype);
  std::string value;
  switch (instruction.kind) {
    case Instruction::Kind::kPosition: value = "position"; break;
    case Instruction::Kind::kParameter:
      value = absl::Substitute("BitCast<$0>(row[$1])", type, instruction.immediate);
      break;
    case Instruction::Kind::kLoad:
      value = absl::Substitute("reinterpret_cast<const $0*>(row[$1])[v$2]", type,
                               instruction.immediate, a);
      break;
    case Instruction::Kind::kCast: value = absl::Substitute("Convert<$0>(v$1)", type, a); break;
    case Instruction::Kind::kOperation:
      value = absl::StrCat(
          Info(instruction.operation).function, "(v",
          absl::StrJoin(std::span(instruction.operands).first(instruction.operand_count), ", v"),
          ")");
      break;
    case Instruction::Kind::kCheck:
      return absl::Substitute("    checks.Check(v$0, $1, v$2, v$3);\n", a, instruction.immediate, b,
                              c);
  }
  return absl::Substitute("    const $0 v$1 = $2;\n", type, number, value);
}

}  // namespace

std::string GatherSource(const gather::Expression& expression) {
  std::string body;
  for (size_t i = 0; i < expression.code.size(); ++i) body += Statement(expression.code[i], i);
  return absl::StrCat(
      kGatherPrelude,
      absl::Substitute(R"(
namespace headrace::gather {
struct Code {
  using Result = $0;
  static constexpr int kRowWords = $1, kCountWord = $2, kBadIndexWord = $3, kOutputWord = $4;

  template <typename Checks>
  __forceinline__ static Result Evaluate(const Uint64* row, Int64 position, Checks& checks) {
$5    return v$6;
  }
};
extern "C" __global__ void __launch_bounds__($8) $7(const Uint64* __restrict__ rows) {
  GatherElements<Code, $8, $9>(rows);
}
})",
                       TypeName(expression.code[expression.result].dtype), expression.row_words,
                       int{gather::kCountWord}, int{gather::kBadIndexWord},
                       int{gather::kOutputWord}, body, expression.result, kGatherKernelName,
                       kGatherThreads, kGatherElementsPerThread));
}

}  // namespace headrace::cuda
