#include "kernels/gather/plan.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using gather::IndexMode;
using ::testing::ElementsAre;
using Tensors = std::vector<std::pair<std::string, HostTensor>>;

absl::StatusOr<Problem> Gathering(absl::string_view text, const Tensors& tensors,
                                  IndexMode mode = IndexMode::kRaise) {
  gather::Request request = {.expression = text, .mode = mode, .fill = absl::int128(7)};
  Problem problem;
  for (const auto& [name, tensor] : tensors) {
    request.arguments.push_back({name, tensor.type});
    problem.inputs.push_back(tensor);
  }
  ASSIGN_OR_RETURN(problem.plan, PlanGather(request));
  return problem;
}

HostTensor Ints(const std::vector<int32_t>& values, const Shape& shape = {}) {
  return HostTensor::Of(DType::kInt32, values, shape);
}

class GatherTest : public BackEndTest {
 protected:
  HostTensor Evaluate(absl::string_view text, const Tensors& tensors,
                      IndexMode mode = IndexMode::kRaise) const {
    return Must(Run(Must(Gathering(text, tensors, mode)))).outputs[0];
  }
};
ON_EVERY_BACK_END(GatherTest);

TEST_P(GatherTest, MatchesASerialLoopAcrossBlockEdges) {
  const std::vector<float> a = RandomReals<float>(1000, 1);
  const std::vector<float> b = RandomReals<float>(1000, 2);
  for (const int count : {0, 1, 255, 256, 257, 1023, 1025, 100'003}) {
    std::vector<int32_t> indices(count);
    std::vector<float> expected(count);
    for (int i = 0; i < count; ++i) {
      indices[i] = i * 7919 % 1000;
      const float product = a[indices[i]] * b[indices[i]];
      expected[i] = product > 0 ? product + 0.5F : -a[indices[i]] / 3;
    }
    const Tensors tensors = {{"a", HostTensor::Of(DType::kFloat32, a)},
                             {"b", HostTensor::Of(DType::kFloat32, b)},
                             {"i", Ints(indices)}};
    EXPECT_EQ(Evaluate("where(a[i] * b[i] > 0, a[i] * b[i] + 0.5, -a[i] / 3)", tensors).As<float>(),
              expected);
  }
}

TEST_P(GatherTest, FollowsEachIndexMode) {
  const Tensors tensors = {{"a", Ints({10, 20, 30, 40})}, {"i", Ints({-5, -1, 0, 4, 9})}};
  EXPECT_THAT(Evaluate("a[i]", tensors, IndexMode::kWrap).As<int32_t>(),
              ElementsAre(40, 40, 10, 10, 20));
  EXPECT_THAT(Evaluate("a[i]", tensors, IndexMode::kClip).As<int32_t>(),
              ElementsAre(10, 10, 10, 40, 40));
  EXPECT_THAT(Evaluate("a[i]", tensors, IndexMode::kFill).As<int32_t>(),
              ElementsAre(7, 7, 10, 7, 7));
  EXPECT_THAT(Run(Must(Gathering("a[i]", tensors))),
              FailsWith(absl::StatusCode::kOutOfRange,
                        "index -5 at position 0 is out of range for axis 0 of 'a'"));
}

TEST_P(GatherTest, TakesRowsSeveralAxesAndNestedIndices) {
  const Tensors tensors = {
      {"a", Ints({1, 2, 3, 4, 5, 6}, {3, 2})}, {"i", Ints({2, -3})}, {"p", Ints({1, 2, 0})}};
  EXPECT_THAT(Evaluate("a[i] * i", tensors).As<int32_t>(), ElementsAre(10, -18, 2, -6));
  EXPECT_THAT(Evaluate("a[p[i], 1]", tensors).As<int32_t>(), ElementsAre(2, 4));
}

TEST_P(GatherTest, PromotesAsNumPyDoes) {
  const Tensors tensors = {{"u", HostTensor::Of<uint8_t>(DType::kUint8, {200})},
                           {"s", HostTensor::Of<int8_t>(DType::kInt8, {-1})},
                           {"h", HostTensor::Of<uint16_t>(DType::kFloat16, {0x3c00})}};
  EXPECT_THAT(Evaluate("u + 100", tensors).As<uint8_t>(), ElementsAre(44));
  EXPECT_THAT(Evaluate("u + s", tensors).As<int16_t>(), ElementsAre(199));
  EXPECT_THAT(Evaluate("u / 400", tensors).As<double>(), ElementsAre(0.5));
  EXPECT_THAT(Evaluate("u < 300", tensors).As<uint8_t>(), ElementsAre(1));
  EXPECT_THAT(Evaluate("h / 3 * s", tensors).As<uint16_t>(), ElementsAre(0xb555));
}

TEST_P(GatherTest, ABadIndexFailsItsOwnItemAndNamesTheFirst) {
  std::vector<int32_t> bad(50'000, 1);
  bad[49'000] = bad[31'337] = bad[40'000] = 1 << 30;
  const std::vector<Problem> problems = {
      Must(Gathering("a[i]", {{"a", Ints({5, 6})}, {"i", Ints({1, 0, 1})}})),
      Must(Gathering("x[k]", {{"x", Ints({1, 2, 3})}, {"k", Ints(bad)}}))};

  const auto answers = RunBatch(device(), problems);

  EXPECT_THAT(Must(answers[0]).outputs[0].As<int32_t>(), ElementsAre(6, 5, 6));
  EXPECT_THAT(answers[1],
              FailsWith(absl::StatusCode::kOutOfRange, "index 1073741824 at position 31337"));
}

TEST(GatherPlan, NamesWhatIsWrongAndWhere) {
  const Tensors tensors = {{"a", Ints({1, 2})},
                           {"u", HostTensor::Of<uint8_t>(DType::kUint8, {1, 2, 3})},
                           {"none", Ints({})}};
  EXPECT_THAT(Gathering("a + * 2", tensors), IsInvalid("line 1, column 5: expected a name"));
  EXPECT_THAT(Gathering("(a +\n b)", tensors), IsInvalid("line 2, column 2: unknown name 'b'"));
  EXPECT_THAT(Gathering("a + u", tensors), IsInvalid("(2,) and (3,) do not broadcast"));
  EXPECT_THAT(Gathering("u + 300", tensors), IsInvalid("300 does not fit uint8"));
  EXPECT_THAT(Gathering("a[a > 0]", tensors), IsInvalid("is bool"));
  EXPECT_THAT(Gathering(std::string(5000, '('), tensors), IsInvalid("limit"));
  EXPECT_THAT(Gathering("none[a]", tensors), FailsWith(absl::StatusCode::kOutOfRange, "is empty"));
}

}  // namespace
}  // namespace headrace::testing
