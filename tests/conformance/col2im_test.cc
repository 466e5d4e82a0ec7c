#include <cmath>

#include "kernels/core/dispatch.h"
#include "kernels/im2col/adjoint.h"
#include "kernels/im2col/kernels.h"
#include "tests/conformance/im2col_cases.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

// Patches, and the images that they add up to.
struct Folding {
  Problem problem;
  HostTensor images;
};

// With constant padding the order of each sum is promised, so any numbers must match exactly.
// Otherwise they are whole numbers, whose sums are exact in any order.
template <typename T>
Folding MakeFolding(const Im2colCase& c, DType dtype, unsigned seed = 1) {
  std::vector<SumOf<T>> values = RandomReals<SumOf<T>>(Must(CountElements(PatchShape(c))), seed);
  std::vector<T> patches;
  for (SumOf<T>& value : values) {
    patches.push_back(Convert<T>(c.pad_mode == "constant" ? value : std::round(50 * value)));
    value = Convert<SumOf<T>>(patches.back());
  }
  std::vector<T> images;
  for (const SumOf<T> sum : reference::Col2im(c, values)) images.push_back(Convert<T>(sum));
  const HostTensor input = HostTensor::Of(dtype, patches, PatchShape(c));
  return {{Must(PlanCol2im(input.type, SpatialShape(c), OptionsOf(c))), {input}},
          HostTensor::Of(dtype, images, ImageShape(c))};
}

bool Matches(const Folding& folding, const Answer& answer) {
  return answer.outputs[0].type == folding.images.type &&
         answer.outputs[0].bytes == folding.images.bytes;
}

class Col2imTest : public BackEndTest {
 protected:
  void ExpectReference(const Im2colCase& c, DType dtype) const {
    const auto make = [&]<typename T>(T) { return MakeFolding<T>(c, dtype); };
    const Folding folding = dtype == DType::kFloat16 ? make(Float16{}) : WithRealType(dtype, make);
    EXPECT_TRUE(Matches(folding, Must(Run(folding.problem)))) << Name(dtype) << " " << Describe(c);
  }
};
ON_EVERY_BACK_END(Col2imTest);

TEST(Col2imReference, AddsOverlapsAsWorkedByHand) {
  Im2colCase c = {.axes = {{.size = 3, .kernel = 2, .low = 1}}, .layout = "rows"};
  const std::vector<int> patches = {1, 2, 4, 8, 16, 32};
  EXPECT_THAT(reference::Col2im(c, patches), ElementsAre(2 + 4, 8 + 16, 32));
  c.pad_mode = "reflect";
  EXPECT_THAT(reference::Col2im(c, patches), ElementsAre(2 + 4, 1 + 8 + 16, 32));
}

TEST_P(Col2imTest, MatchesReferenceOnRandomGeometries) {
  std::mt19937 random(8);
  for (int i = 0; i < 300; ++i) {
    ExpectReference(RandomCase(random),
                    std::array{DType::kFloat16, DType::kFloat32, DType::kFloat64}[i % 3]);
  }
}

TEST_P(Col2imTest, MatchesReferenceOnExtremeGeometries) {
  const Im2colCase extremes[] = {
      {.axes = {{3, 3, 1, 1, 1}, {5011, 3, 1, 1, 1}}},
      {.channels = 2, .axes = {{130, 128}, {131, 128}}},
      {.channels = 3, .axes = {{96, 16, 16}, {224, 16, 16}}},
      {.channels = 1028, .axes = {{3, 2}, {4, 3, 1, 1, 1}}},
      {.axes = {{60'000, 30'000, 20'000}}},
      {.images = 40'001, .axes = {{1, 1}}},
      {.axes = {{300'000, 3, 99'991, 0, 0, 70'001}}},
      {.axes = {{2, 3, 1, 9000, 9001}}, .pad_mode = "symmetric"},
      {.images = 0, .axes = {{5, 2}}},
      {.images = 3, .axes = {{0, 2, 1, 5, 0}}},
  };
  for (const Im2colCase& extreme : extremes) {
    for (const Im2colCase& c : InEveryLayout(extreme)) ExpectReference(c, DType::kFloat32);
  }
}

TEST_P(Col2imTest, MatchesReferenceWithMorePaddedImagesThanScratchMemory) {
  const Im2colCase c = {.images = 2801,
                        .channels = 151,
                        .axes = {{2, 7, 1, 4, 4}},
                        .layout = "rows",
                        .pad_mode = "symmetric"};
  ASSERT_GT(c.images * c.channels * 10 * sizeof(double), Col2imKernel::kMostScratchBytes);
  ExpectReference(c, DType::kFloat64);
}

TEST_P(Col2imTest, RoundsRepeatedPaddingAsTheGeneralSumDoes) {
  std::mt19937 random(10);
  for (int i = 0; i < 60; ++i) {
    Im2colCase c = RandomCase(random);
    c.pad_mode = kPadModes[1 + i % 4];
    c.channels_last = false;
    const WindowMap map = Must(WindowMap::Make(OptionsOf(c), c.channels, SpatialShape(c)));
    const AdjointMap adjoint(map);
    const std::vector<float> patches = RandomReals<float>(c.images * map.patch_elements(), i);
    std::vector<float> expected;
    for (int64_t at = 0; at < c.images * map.image_elements(); ++at) {
      const int64_t plane = at / map.cells();
      const float* const first = &patches[plane / c.channels * map.patch_elements() +
                                          map.PatchOffset(plane % c.channels, 0, 0)];
      const auto along = [&](int a) { return at / map.CellStride(a) % map.axes[a].size; };
      expected.push_back(adjoint.SumCell(along(0), along(1), along(2),
                                         [&](int64_t offset) { return first[offset]; }));
    }
    const HostTensor input = HostTensor::Of(DType::kFloat32, patches, PatchShape(c));

    const Answer answer =
        Must(Run({Must(PlanCol2im(input.type, SpatialShape(c), OptionsOf(c))), {input}}));

    EXPECT_TRUE(answer.outputs[0].As<float>() == expected) << Describe(c);
  }
}

TEST_P(Col2imTest, AddsHalfPrecisionInSinglePrecision) {
  // In float16, 2048 + 1 is 2048.
  const HostTensor ones =
      HostTensor::Of(DType::kFloat16, std::vector(4096, Convert<Float16>(1)), {1, 1, 4096});
  const WindowOptions options = {.kernel = {1}, .padding = {{4095, 0}}, .pad_mode = PadMode::kEdge};
  const Answer answer = Must(Run({Must(PlanCol2im(ones.type, {1}, options)), {ones}}));
  EXPECT_EQ(Widen(answer.outputs[0].As<Float16>()[0]), 4096);
}

TEST_P(Col2imTest, CallsWithDifferentImageCountsShareOneLaunch) {
  std::vector<Folding> foldings;
  std::vector<Problem> problems;
  for (const int images : {3, 0, 1, 701}) {
    foldings.push_back(MakeFolding<float>(
        {.images = images, .channels = 2, .axes = {{6, 2}, {5, 3}}, .layout = "rows"},
        DType::kFloat32, images));
    problems.push_back(foldings.back().problem);
  }
  const int64_t launches = device().counters().launches;

  const auto answers = RunBatch(device(), problems);

  EXPECT_EQ(device().counters().launches, launches + 1);
  for (size_t i = 0; i < answers.size(); ++i) {
    EXPECT_TRUE(Matches(foldings[i], Must(answers[i]))) << i;
  }
}

TEST(Col2imPlan, NamesWhatIsWrong) {
  const auto plan = [](DType dtype, const Shape& shape, const Shape& size,
                       const WindowOptions& options = {.kernel = {2}}) {
    return PlanCol2im(Must(TensorType::Make(dtype, shape)), size, options);
  };
  constexpr DType kReal = DType::kFloat32;
  EXPECT_THAT(plan(kReal, {1, 8, 4}, {3, 3}), IsOk());
  EXPECT_THAT(plan(DType::kInt32, {1, 8, 4}, {3, 3}), IsInvalid("patches has dtype int32"));
  EXPECT_THAT(plan(DType::kBfloat16, {1, 8, 4}, {3, 3}), IsInvalid("patches has dtype bfloat16"));
  EXPECT_THAT(plan(kReal, {1, 7, 4}, {3, 3}), IsInvalid("(1, 7, 4); expected (N, C*4, 4)"));
  EXPECT_THAT(plan(kReal, {1, 8, 4}, {3, 4}), IsInvalid("expected (N, C*4, 6)"));
  EXPECT_THAT(plan(kReal, {8, 4}, {3, 3}), IsInvalid("patches has shape (8, 4)"));
  EXPECT_THAT(plan(kReal, {1, 8, 4}, {}), IsInvalid("size has 0 entries"));
  EXPECT_THAT(plan(kReal, {1, 8, 4}, {3, -3}), IsInvalid("size: "));
  EXPECT_THAT(plan(kReal, {1, 1, 2}, {1 << 30}, {.kernel = {1}, .stride = {1 << 29}}),
              IsInvalid("an axis of 1073741824 cells"));
  EXPECT_THAT(plan(kReal, {1, 1, (1 << 23) + 1}, {1},
                   {.kernel = {1}, .padding = {{1 << 23, 0}}, .pad_mode = PadMode::kWrap}),
              IsInvalid("one image cell may be the sum of"));
  EXPECT_THAT(plan(kReal, {1, 1, 6003}, {1, 1000},
                   {.kernel = {1},
                    .stride = {1, 1'000'000},
                    .padding = {{1000, 1000}, {1'000'000, 1'000'000}},
                    .pad_mode = PadMode::kWrap}),
              IsInvalid("nearly all outside the windows"));
}

}  // namespace
}  // namespace headrace::testing
