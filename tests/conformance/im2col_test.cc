#include "tests/reference/im2col.h"

#include <numeric>

#include "kernels/im2col/plan.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using reference::Im2colCase;
using ::testing::ElementsAre;

Problem Unfolding(const Im2colCase& c, DType dtype, unsigned seed = 1) {
  HostTensor x = RandomBits(dtype, {c.images, c.channels, c.size[0], c.size[1]}, seed);
  const WindowOptions options = {
      .kernel = {c.kernel[0], c.kernel[1]},
      .stride = {c.stride[0], c.stride[1]},
      .dilation = {c.dilation[0], c.dilation[1]},
      .padding = {{c.padding[0], c.padding[0]}, {c.padding[1], c.padding[1]}},
      .layout = c.rows ? PatchLayout::kRows : PatchLayout::kColumns};
  return {Must(PlanIm2col(x.type, options, {})), {x}};
}

class Im2colTest : public BackEndTest {
 protected:
  void ExpectReference(Im2colCase c, DType dtype) const {
    for (const bool rows : {false, true}) {
      c.rows = rows;
      const Problem problem = Unfolding(c, dtype);
      EXPECT_TRUE(Must(Run(problem)).outputs[0].bytes ==
                  reference::Im2col(c, problem.inputs[0].bytes, SizeOf(dtype)))
          << (rows ? "rows" : "columns") << " of " << problem.inputs[0].type.ToString();
    }
  }
};
ON_EVERY_BACK_END(Im2colTest);

TEST(Im2colReference, GivesTheFirstPatchWorkedByHand) {
  std::string x(18, '\0');
  std::iota(x.begin(), x.end(), 0);
  EXPECT_THAT(
      reference::Im2col({.channels = 2, .size = {3, 3}, .kernel = {2, 2}, .rows = true}, x, 1)
          .substr(0, 8),
      ElementsAre(0, 1, 3, 4, 9, 10, 12, 13));
}

TEST_P(Im2colTest, MovesEveryElementSizeBitForBit) {
  for (const DTypeInfo& info : kDTypes) {
    ExpectReference(
        {.images = 2, .channels = 3, .size = {9, 11}, .kernel = {3, 2}, .padding = {1, 2}},
        info.dtype);
  }
}

TEST_P(Im2colTest, MatchesReferenceOnRandomGeometries) {
  std::mt19937 random(7);
  const auto draw = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int i = 0; i < 100; ++i) {
    Im2colCase c = {.images = draw(1, 3), .channels = draw(1, i % 4 == 0 ? 70 : 4)};
    for (int axis = 0; axis < 2; ++axis) {
      c.kernel[axis] = draw(1, 5);
      c.stride[axis] = draw(1, 4);
      c.dilation[axis] = draw(1, 3);
      c.padding[axis] = draw(0, 4);
      c.size[axis] = (c.kernel[axis] - 1) * c.dilation[axis] + draw(1, 40);
    }
    SCOPED_TRACE(i);
    ExpectReference(c, std::array{DType::kUint8, DType::kFloat16, DType::kFloat32}[i % 3]);
  }
}

TEST_P(Im2colTest, MatchesReferenceWhereWindowsOrRowsOutgrowATile) {
  ExpectReference({.size = {3, 20'011}, .kernel = {3, 3}, .padding = {1, 1}}, DType::kFloat32);
  ExpectReference({.channels = 2, .size = {130, 131}, .kernel = {128, 128}}, DType::kFloat64);
  ExpectReference(
      {.channels = 3, .size = {224, 224}, .kernel = {7, 7}, .stride = {2, 2}, .padding = {3, 3}},
      DType::kFloat32);
}

TEST_P(Im2colTest, CallsWithDifferentImageCountsShareOneLaunch) {
  std::vector<Im2colCase> cases;
  std::vector<Problem> problems;
  for (const int images : {3, 0, 1, 7}) {
    cases.push_back({.images = images, .channels = 2, .size = {6, 5}, .kernel = {2, 3}});
    problems.push_back(Unfolding(cases.back(), DType::kInt32, images));
  }
  const int64_t launches = device().counters().launches;

  const auto answers = RunBatch(device(), problems);

  EXPECT_EQ(device().counters().launches, launches + 1);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(Must(answers[i]).outputs[0].bytes,
              reference::Im2col(cases[i], problems[i].inputs[0].bytes, 4));
  }
}

TEST(Im2colPlan, NamesWhatIsWrong) {
  const TensorType x = Must(TensorType::Make(DType::kUint8, {1, 1, 2, 2}));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {3}, .stride = {2}}, {}),
              IsInvalid("spans 3 cells, but the image has 2"));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {1}, .padding = {{INT64_MAX - 1, 0}}}, {}),
              IsInvalid("padding is"));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {1}, .padding = {{1 << 30, 0}}}, {}), IsInvalid("limit"));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {1}, .stride = {0}}, {}), IsInvalid("stride is 0"));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {1, 1, 1}}, {}), IsInvalid("kernel has 3 entries"));
  EXPECT_THAT(PlanIm2col(x, {}, {}), IsInvalid("kernel is missing"));
  EXPECT_THAT(PlanIm2col(x, {.kernel = {1}}, absl::int128(300)),
              IsInvalid("pad_value: 300 does not fit uint8"));
}

}  // namespace
}  // namespace headrace::testing
