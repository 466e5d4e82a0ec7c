#include <numeric>

#include "tests/conformance/im2col_cases.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

const Number kPad = absl::int128(1);

Problem Unfolding(const Im2colCase& c, DType dtype, unsigned seed = 1) {
  HostTensor x = RandomBits(dtype, ImageShape(c), seed);
  return {Must(PlanIm2col(x.type, OptionsOf(c), kPad)), {x}};
}

bool MatchesReference(const Im2colCase& c, const Problem& problem, const Answer& answer) {
  const HostTensor& x = problem.inputs[0];
  const uint64_t bits = Must(ElementBits(kPad, x.type.dtype()));
  const std::string pad(reinterpret_cast<const char*>(&bits), SizeOf(x.type.dtype()));
  return answer.outputs[0].type.shape() == PatchShape(c) &&
         answer.outputs[0].bytes == reference::Im2col(c, x.bytes, pad);
}

class Im2colTest : public BackEndTest {
 protected:
  void ExpectReference(const Im2colCase& c, DType dtype) const {
    const Problem problem = Unfolding(c, dtype);
    EXPECT_TRUE(MatchesReference(c, problem, Must(Run(problem))))
        << Name(dtype) << " " << Describe(c);
  }
};
ON_EVERY_BACK_END(Im2colTest);

TEST(Im2colReference, GivesTheFirstPatchWorkedByHand) {
  std::string x(18, '\0');
  std::iota(x.begin(), x.end(), 0);
  Im2colCase c = {.channels = 2, .axes = {{3, 2}, {3, 2}}, .layout = "rows"};
  EXPECT_THAT(reference::Im2col(c, x, "-").substr(0, 8), ElementsAre(0, 1, 3, 4, 9, 10, 12, 13));
  c.layout = "rows_channels_last";
  EXPECT_THAT(reference::Im2col(c, x, "-").substr(0, 8), ElementsAre(0, 9, 1, 10, 3, 12, 4, 13));
}

TEST(Im2colReference, PadsAsWorkedByHand) {
  const auto padded = [](const std::string& mode) {
    return reference::Im2col(
        {.axes = {{.size = 3, .kernel = 1, .low = 5, .high = 4}}, .pad_mode = mode}, "abc", "-");
  };
  EXPECT_EQ(padded("constant"), "-----abc----");
  EXPECT_EQ(padded("edge"), "aaaaaabccccc");
  EXPECT_EQ(padded("reflect"), "babcbabcbabc");
  EXPECT_EQ(padded("symmetric"), "bccbaabccbaa");
  EXPECT_EQ(padded("wrap"), "bcabcabcabca");
}

TEST_P(Im2colTest, SamePaddingPutsTheOddCellAtTheEnd) {
  const HostTensor x = HostTensor::Of<int32_t>(DType::kInt32, {1, 2, 3, 4}, {1, 1, 4});
  const WindowOptions options = {
      .kernel = {3}, .stride = {2}, .same_padding = true, .layout = PatchLayout::kRows};
  EXPECT_THAT(Must(Run({Must(PlanIm2col(x.type, options, {})), {x}})).outputs[0].As<int32_t>(),
              ElementsAre(1, 2, 3, 3, 4, 0));
}

TEST_P(Im2colTest, MovesEveryDtypeBitForBit) {
  for (const DTypeInfo& info : kDTypes) {
    ExpectReference({.images = 2, .channels = 3, .axes = {{9, 3, 1, 1, 1}, {11, 2, 1, 2, 2}}},
                    info.dtype);
  }
}

TEST_P(Im2colTest, MatchesReferenceOnRandomGeometries) {
  std::mt19937 random(7);
  for (int i = 0; i < 400; ++i) {
    ExpectReference(RandomCase(random), std::array{DType::kUint8, DType::kFloat16, DType::kFloat32,
                                                   DType::kInt64}[i % 4]);
  }
}

TEST_P(Im2colTest, MatchesReferenceOnExtremeGeometries) {
  const Im2colCase extremes[] = {
      {.axes = {{3, 3, 1, 1, 1}, {20'011, 3, 1, 1, 1}}},
      {.channels = 2, .axes = {{130, 128}, {131, 128}}},
      {.images = 2, .axes = {{9000, 5000, 160}}},
      {.images = 2, .channels = 3, .axes = {{96, 16, 16}, {224, 16, 16}}},
      {.channels = 5008, .axes = {{3, 2}, {4, 3, 1, 1, 1}}},
      {.images = 40'001, .axes = {{1, 1}}},
      {.channels = 2, .axes = {{100'000, 3, 7, 0, 0, 30'000}}},
      {.axes = {{2, 3, 1, 9000, 9001}}, .pad_mode = "reflect"},
      {.images = 3, .axes = {{0, 2, 1, 9000, 0}}},
  };
  for (const Im2colCase& extreme : extremes) {
    for (const Im2colCase& c : InEveryLayout(extreme)) {
      ExpectReference(c, DType::kUint8);
      ExpectReference(c, DType::kFloat32);
    }
  }
}

TEST_P(Im2colTest, GivesNoPatchesForNoImagesOrNoChannels) {
  ExpectReference({.images = 0, .axes = {{5, 2}}}, DType::kFloat32);
  ExpectReference({.channels = 0, .axes = {{5, 2}}}, DType::kFloat32);
}

TEST_P(Im2colTest, CallsWithDifferentImageCountsShareOneLaunch) {
  std::vector<Im2colCase> cases;
  std::vector<Problem> problems;
  for (const int images : {3, 0, 1, 701}) {
    cases.push_back({.images = images, .channels = 2, .axes = {{6, 2}, {5, 3}}});
    problems.push_back(Unfolding(cases.back(), DType::kInt16, images));
  }
  const int64_t launches = device().counters().launches;

  const auto answers = RunBatch(device(), problems);

  EXPECT_EQ(device().counters().launches, launches + 1);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_TRUE(MatchesReference(cases[i], problems[i], Must(answers[i]))) << i;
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
