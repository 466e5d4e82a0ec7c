#include "kernels/cuda/gather/source.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "kernels/cuda/gather/binning_prelude.h"
#include "kernels/cuda/gather/prelude.h"

namespace headrace::cuda {
namespace {

using gather::Instruction;
using gather::Stage;
using Kind = Instruction::Kind;

// In the units of OperationInfo::cost: the most that a thread is given to do at once, and the size
// of program from which long functions are called and not written out. Both keep compiling quick.
constexpr int kMaxCostAtOnce = 256;
constexpr int kMaxInlinedCost = 1000;
constexpr int kLongFunctionCost = 10;

absl::string_view TypeName(DType dtype) {
  constexpr std::array<absl::string_view, kDTypes.size()> kNames = {
      "Bool",     "signed char", "short",   "int",      "Int64", "unsigned char", "unsigned short",
      "unsigned", "Uint64",      "Float16", "Bfloat16", "float", "double"};
  return kNames[static_cast<int>(dtype) - 1];
}

int Cost(const Stage& stage) {
  int cost = 0;
  for (const Instruction& instruction : stage.code) {
    if (instruction.operand_count > 0) cost += instruction.cost();
  }
  return cost;
}

// Prints the Code that kernel.cuh describes.
class StagePrinter {
 public:
  StagePrinter(const Stage& stage, bool outlines)
      : stage_(stage),
        outlines_(outlines),
        points_(PointsAtOnce(stage)),
        point_kind_(stage.reducer.has_value() ? Kind::kStep : Kind::kPosition) {
    for (const Instruction& instruction : stage.code) {
      varies_.push_back(
          instruction.kind == point_kind_ ||
          std::ranges::any_of(instruction.inputs(), [&](int i) { return varies_[i]; }));
    }
  }

  std::string Print(int number) const {
    return absl::Substitute(R"(
struct Code$0 {
  using Index = $1;
  static constexpr int kPoints = $2, kWidth = $3, kRowBytes = $4;
  Index position, point[kPoints];
$5$6
  __forceinline__ void Evaluate(const Uint64* words, Failure& failure) {
$7  }
};
)",
                            number, TypeName(stage_.index_dtype), points_, stage_.width,
                            stage_.row_bytes(), Results(), Particulars(), Statements());
  }

 private:
  std::string Results() const {
    std::string members;
    std::string stores;
    for (int output = 0; output < stage_.outputs(); ++output) {
      absl::SubstituteAndAppend(&members, "  Lanes<$0, kWidth> result$1[kPoints];\n",
                                TypeName(stage_.ResultDType(output)), output);
      absl::SubstituteAndAppend(&stores, " gather::Store(words[$0], point[i], result$0[i]);",
                                output);
    }
    return absl::StrCat(members, "  void Store(const Uint64* words, int i) {", stores, " }\n");
  }

  // What only Reduce or Binning asks for.
  std::string Particulars() const {
    if (stage_.reducer.has_value()) {
      return absl::Substitute(
          "  using Fed = $0;\n  using Result = $1;\n  using Offset = $2;\n"
          "  static constexpr Reducer kReducer = Reducer($3);\n"
          "  static constexpr int kKeptLanes = $4;\n",
          TypeName(stage_.ResultDType(0)), TypeName(stage_.reduced_dtype),
          stage_.offsets_dtype.has_value() ? TypeName(*stage_.offsets_dtype) : "void",
          static_cast<int>(*stage_.reducer), stage_.kept_lanes());
    }
    if (!stage_.lookup.has_value()) return "";
    const Instruction& key = stage_.code[stage_.lookup->key];
    return absl::Substitute(
        "  using Result = $0;\n  using Key = $1;\n  static constexpr int kKeyWord = $2;\n"
        "  Key key[kPoints];\n",
        TypeName(stage_.ResultDType(0)), TypeName(key.dtype), key.immediate);
  }

  std::string Statements() const {
    std::string text;
    for (int i = 0; i < std::ssize(stage_.code); ++i) {
      for (int point = 0; point < (varies_[i] ? points_ : 1); ++point) {
        if (const Instruction& load = stage_.code[i]; load.group > 1 && FirstOfGroup(load) == i) {
          absl::SubstituteAndAppend(&text, "    const auto all_$0 = $1;\n", Name(i, point),
                                    Load(load, point, 0));
        }
        if (stage_.code[i].kind != Kind::kCheck) {
          absl::StrAppend(&text, "    const auto ", Name(i, point), " =");
        }
        absl::StrAppend(&text, " ", Value(i, point), ";\n");
      }
    }
    for (int result = 0; result < std::ssize(stage_.results); ++result) {
      for (int point = 0; point < points_; ++point) {
        absl::SubstituteAndAppend(&text, "    result$0[$1].lane[$2] = $3;\n", result / stage_.width,
                                  point, result % stage_.width,
                                  Name(stage_.results[result], point));
      }
    }
    return text;
  }

  std::string Name(int value, int point) const {
    return absl::StrCat("v", value, "_", varies_[value] ? point : 0);
  }

  // The first load that reads the same group of elements, on behalf of all.
  int FirstOfGroup(const Instruction& load) const {
    const auto first = std::ranges::find_if(stage_.code, [&](Instruction other) {
      other.lane = load.lane;
      return other == load;
    });
    return static_cast<int>(first - stage_.code.begin());
  }

  std::string Load(const Instruction& load, int point, int skipped) const {
    return absl::Substitute("Load<$0, $1>(words[$2], $3, $4)", TypeName(load.dtype), load.group,
                            load.immediate, Name(load.operands[0], point), skipped);
  }

  std::string Value(int number, int point) const {
    const Instruction& instruction = stage_.code[number];
    if (instruction.kind == point_kind_) return absl::Substitute("point[$0]", point);
    if (stage_.lookup.has_value() && stage_.lookup->key == number) {
      return absl::Substitute("key[$0]", point);
    }
    const absl::string_view type = TypeName(instruction.dtype);
    std::vector<std::string> names;
    for (const int operand : instruction.inputs()) names.push_back(Name(operand, point));
    switch (instruction.kind) {
      case Kind::kPosition:
      case Kind::kStep: return "position";
      case Kind::kConstant:
        return absl::Substitute("static_cast<$0>($1)", type, instruction.immediate);
      case Kind::kParameter:
        return absl::Substitute("BitCast<$0>(words[$1])", type, instruction.immediate);
      case Kind::kLoad:
        if (instruction.group == 1) return Load(instruction, point, instruction.lane) + ".lane[0]";
        return absl::Substitute("all_$0.lane[$1]", Name(FirstOfGroup(instruction), point),
                                instruction.lane);
      case Kind::kCast: return absl::Substitute("Convert<$0>($1)", type, names[0]);
      case Kind::kCheck:
        return absl::Substitute("failure.Note($0.byte, $1, Unsigned($2), $3)", names[0],
                                instruction.immediate, names[1], names[2]);
      case Kind::kOperation: break;
    }
    std::string function(Info(instruction.operation).function);
    if (outlines_ && instruction.cost() >= kLongFunctionCost) {
      function = absl::Substitute("Outlined<$0<$1>>", function, type);
    }
    return absl::StrCat(function, "(", absl::StrJoin(names, ", "), ")");
  }

  const Stage& stage_;
  const bool outlines_;
  const int points_;
  const Kind point_kind_;
  std::vector<bool> varies_;  // From point to point.
};

struct EntryPoint {
  absl::string_view name;
  absl::string_view launch_bounds;
  absl::string_view call;  // With $0 for the Code.
};

std::vector<EntryPoint> EntryPoints(const Stage& stage) {
  if (stage.reducer.has_value()) {
    // Short code on vectors gains more from a fourth block than from the registers that it costs.
    const bool lean = stage.width == 4 && PointsAtOnce(stage) > 1;
    return {{"Reduce", lean ? "kThreads, 4" : "kThreads", "Reduce<$0>(JobOf<$0>(rows))"}};
  }
  if (!stage.lookup.has_value()) return {{"Map", "kThreads", "Map<$0>(JobOf<$0>(rows))"}};
  return {{"Sort", "kTileThreads, 2", "Binning<$0>::Sort(JobOf<$0>(rows), bins)"},
          {"Visit", "kThreads", "Binning<$0>::Visit(JobOf<$0>(rows), bins)"},
          {"Restore", "kTileThreads, 2", "Binning<$0>::Restore(JobOf<$0>(rows), bins)"}};
}

}  // namespace

int PointsAtOnce(const Stage& stage) {
  int points = stage.width == 1 ? 4 : 2;
  while (points > 1 && points * Cost(stage) > kMaxCostAtOnce) points /= 2;
  return points;
}

std::vector<std::string> KernelNames(const gather::Program& program, int stage) {
  std::vector<std::string> names;
  for (const EntryPoint& entry : EntryPoints(program[stage])) {
    names.push_back(absl::StrCat("Gather", entry.name, stage));
  }
  return names;
}

std::string GatherSource(const gather::Program& program) {
  int cost = 0;
  bool bins = false;
  for (const Stage& stage : program) {
    cost += Cost(stage) * PointsAtOnce(stage);
    bins |= stage.lookup.has_value();
  }
  std::string source =
      absl::StrCat(kGatherPrelude, bins ? kBinningPrelude : "", "namespace headrace::gather {\n");
  for (int number = 0; number < std::ssize(program); ++number) {
    const Stage& stage = program[number];
    source += StagePrinter(stage, cost > kMaxInlinedCost).Print(number);
    const std::vector<std::string> names = KernelNames(program, number);
    for (size_t i = 0; const EntryPoint& entry : EntryPoints(stage)) {
      absl::SubstituteAndAppend(&source,
                                "extern \"C\" __global__ void __launch_bounds__($0)\n"
                                "$1(const char* __restrict__ rows$2) { $3; }\n",
                                entry.launch_bounds, names[i++],
                                stage.lookup.has_value() ? ", const Bins bins" : "",
                                absl::Substitute(entry.call, absl::StrCat("Code", number)));
    }
  }
  return source + "}\n";
}

}  // namespace headrace::cuda
