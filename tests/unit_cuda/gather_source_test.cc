#include <random>

#include "kernels/cuda/gather/source.h"
#include "kernels/cuda/nvrtc.h"
#include "kernels/gather/lexer.h"
#include "kernels/gather/recipe.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

absl::StatusOr<std::string> SourceFor(absl::string_view text, DType dtype,
                                      const gather::Thresholds& thresholds = {}) {
  const gather::Request request = {.expression = text,
                                   .arguments = {{"a", Must(TensorType::Make(dtype, {8, 4}))},
                                                 {"asm", Must(TensorType::Make(dtype, {8}))},
                                                 {"i", Must(TensorType::Make(DType::kInt32, {5}))}},
                                   .thresholds = thresholds};
  ASSIGN_OR_RETURN(const auto recipe, gather::MakeRecipe(request));
  return cuda::GatherSource(recipe->program);
}

absl::Status Compile(const absl::StatusOr<std::string>& source,
                     absl::Duration time_limit = absl::Minutes(1)) {
  return cuda::CompileToCubin(Must(source), 90, time_limit).status();
}

std::string Applied(const gather::OperationInfo& info) {
  if (!gather::IsName(info.spelling)) {
    return absl::StrCat(info.operands == 2 ? "a" : "", info.spelling, "a");
  }
  return absl::StrCat(info.spelling, absl::string_view("(a,a,a", 2 * info.operands), ")");
}

TEST(GatherSource, HoldsNoneOfTheCallersText) {
  EXPECT_EQ(SourceFor("asm[i] * 1.25", DType::kFloat32),
            SourceFor("x = asm; (x[ i ]*7e9)  # */", DType::kFloat32));
}

TEST(GatherSource, EveryOperationCompiles) {
  for (const DType dtype : {DType::kBool, DType::kInt8, DType::kUint64, DType::kFloat64}) {
    std::string text = "bfloat16(a ** 3)";
    for (const gather::OperationInfo& info : gather::kOperations) {
      if (!info.spelling.empty() && info.Accepts(dtype)) text += ", " + Applied(info);
    }
    EXPECT_THAT(Compile(SourceFor(text, dtype)), IsOk()) << text;
  }
}

TEST(GatherSource, EveryKindOfKernelCompiles) {
  for (const DType dtype : {DType::kFloat16, DType::kInt64}) {
    EXPECT_THAT(Compile(SourceFor("asm[i] * 2, a[i] - sum(a[i], axis=1, keepdims=True), "
                                  "argmin(a, axis=0), segment_mean(a, i), max(a)",
                                  dtype, {0, 0, 0, 0})),
                IsOk());
  }
}

// Statements of every kind, each on the value before it. --gtest_shuffle draws other programs.
TEST(GatherSource, GeneratedProgramsCompile) {
  const std::vector<std::string> steps = {"t[i]",
                                          "t[::-1]",
                                          "t[..., 1:]",
                                          "t[None]",
                                          "a[int8(t) % 8]",
                                          "asm[uint64(t)]",
                                          "t * t[0]",
                                          "where(t > 1, t, 2)",
                                          "t // 3",
                                          "exp(t)",
                                          "t ** 3",
                                          "t ** t",
                                          "float16(t)",
                                          "t == t[-1]",
                                          "sum(t, axis=-1)",
                                          "mean(t, axis=0)",
                                          "t - max(t)",
                                          "argmin(t, axis=-1)",
                                          "min(t, axis=0)",
                                          "segment_sum(t, i)",
                                          "segment_max(t, int64(i))",
                                          "segment_mean(t, uint8(i))"};
  std::mt19937 random(::testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle));
  for (int program = 0; program < 8; ++program) {
    const DType dtype = kDTypes[random() % kDTypes.size()].dtype;
    const auto thresholds =
        program % 2 == 0 ? gather::Thresholds() : gather::Thresholds{0, 0, 0, 0};
    std::string text = "t = a\n";
    for (int i = 0; i < 5; ++i) {
      const std::string longer = absl::StrCat(text, "t = ", steps[random() % steps.size()], "\n");
      if (SourceFor(longer + "t", dtype).ok()) text = longer;
    }
    EXPECT_THAT(Compile(SourceFor(text + "t", dtype, thresholds)), IsOk()) << text;
  }
}

TEST(GatherSource, CompilingStopsAtTheTimeLimit) {
  EXPECT_THAT(Compile(SourceFor("sin(a) + 17", DType::kFloat32), absl::ZeroDuration()),
              FailsWith(absl::StatusCode::kResourceExhausted, "passed the time limit"));
}

}  // namespace
}  // namespace headrace::testing
