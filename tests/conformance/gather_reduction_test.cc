#include <algorithm>
#include <numeric>

#include "tests/conformance/gather_support.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

class GatherReductionTest : public GatherFixture {};
ON_EVERY_BACK_END(GatherReductionTest);

TEST_P(GatherReductionTest, ReducesEitherAxisAcrossChunkEdges) {
  for (const int64_t length : {1, 63, 64, 65, 2047, 2049, 4097, 300'001}) {
    SCOPED_TRACE(length);
    const std::vector<int32_t> values = RandomInts(length * 2, -1000, 1000, 1);
    std::vector<int64_t> columns(2);
    for (int64_t i = 0; i < length * 2; ++i) columns[i % 2] += values[i];
    const auto middle = values.begin() + length;

    EXPECT_EQ(Evaluate<int64_t>({"sum(x, axis=0)"}, {{"x", Ints(values, {length, 2})}}), columns);
    EXPECT_THAT(Evaluate<int64_t>({"argmax(x, axis=1)"}, {{"x", Ints(values, {2, length})}}),
                ElementsAre(std::max_element(values.begin(), middle) - values.begin(),
                            std::max_element(middle, values.end()) - middle));
  }
}

TEST_P(GatherReductionTest, SumsRaggedSegments) {
  constexpr int kRows = 1'100'000;
  const std::vector<int32_t> values = RandomInts(kRows, -1000, 1000, 1);
  for (const std::vector<int32_t>& ends : {std::vector{0, kRows}, {4096, kRows - 5}}) {
    // Mostly empty segments, some short ones and one of a million rows.
    std::vector<int32_t> offsets = RandomInts(300, ends[0], 70'000, 2);
    offsets.resize(200'000, ends[0]);
    offsets.push_back(ends[1]);
    std::ranges::sort(offsets);
    std::vector<int64_t> expected;
    for (size_t i = 1; i < offsets.size(); ++i) {
      expected.push_back(
          std::reduce(&values[offsets[i - 1]], values.data() + offsets[i], int64_t{}));
    }

    EXPECT_EQ(Evaluate<int64_t>({"segment_sum(v, o)"}, {{"v", Ints(values)}, {"o", Ints(offsets)}}),
              expected);
  }
}

TEST_P(GatherReductionTest, AnEmptySegmentGivesZeroOrTheFill) {
  const Answer answer = Must(Try(
      {.expression = "segment_sum(v, o), segment_mean(v, o), segment_min(v, o), segment_max(v, o)",
       .fill = -9.0},
      {{"v", Floats({1, 2, 4})}, {"o", Ints({0, 2, 2, 3})}}));

  EXPECT_THAT(answer.outputs[0].As<float>(), ElementsAre(3, 0, 4));
  EXPECT_THAT(answer.outputs[1].As<float>(), ElementsAre(1.5, -9, 4));
  EXPECT_THAT(answer.outputs[2].As<float>(), ElementsAre(1, -9, 4));
  EXPECT_THAT(answer.outputs[3].As<float>(), ElementsAre(2, -9, 4));
}

TEST_P(GatherReductionTest, NamesTheFirstBadOffset) {
  const auto with = [&](const std::vector<int32_t>& offsets) {
    return Try({"segment_sum(v, o)"}, {{"v", Ints(std::vector(9000, 1))}, {"o", Ints(offsets)}});
  };
  EXPECT_THAT(with({-1, 5}), IsInvalid("offsets has -1 at position 0"));
  EXPECT_THAT(with({0, 8000, 3, 9000, 0}), IsInvalid("offsets has 3 at position 2"));
  EXPECT_THAT(with({0, 1 << 30}), IsInvalid("from 0 to the 9000 rows"));
}

TEST_P(GatherReductionTest, SumsInWiderPrecision) {
  const Tensors tensors = {
      {"ones", Floats(std::vector(1 << 13, 1.0F))},
      {"d", HostTensor::Of<double>(DType::kFloat64, {1e100, 1, -1e100, 1, 1})}};
  EXPECT_THAT(Evaluate<float>({"sum(ones[:, None] * ones[:4096])"}, tensors), ElementsAre(1 << 25));
  EXPECT_THAT(Evaluate<double>({"sum(d)"}, tensors), ElementsAre(3));
}

TEST_P(GatherReductionTest, ABatchChangesNoBit) {
  std::vector<Problem> problems;
  for (const int64_t length : {5, 70'000, 0, 3000}) {
    problems.push_back(
        Must(Gathering({"x - mean(x)"},
                       {{"x", HostTensor::Of(DType::kFloat64, RandomReals<double>(length, 1))}})));
  }

  const auto together = RunBatch(device(), problems);

  for (size_t i = 0; i < problems.size(); ++i) {
    EXPECT_TRUE(Must(together[i]).outputs[0].bytes == Must(Run(problems[i])).outputs[0].bytes);
  }
}

}  // namespace
}  // namespace headrace::testing
