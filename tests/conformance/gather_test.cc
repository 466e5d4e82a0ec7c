// Indexing, checks and fast paths. tests/python compares the whole language with NumPy.
#include "tests/conformance/gather_support.h"

namespace headrace::testing {
namespace {

using gather::IndexMode;
using ::testing::ElementsAre;

constexpr gather::Thresholds kSpecialised = {0, 0, 0, 0};

auto IsOutOfRange(const std::string& text) {
  return FailsWith(absl::StatusCode::kOutOfRange, text);
}

class GatherTest : public GatherFixture {
 protected:
  void ExpectSameWhenSpecialised(gather::Request request, const Tensors& tensors) const {
    SCOPED_TRACE(request.expression);
    const Answer general = Must(Try(request, tensors));
    request.thresholds = kSpecialised;
    const Answer specialised = Must(Try(request, tensors));
    for (size_t i = 0; i < general.outputs.size(); ++i) {
      EXPECT_EQ(specialised.outputs[i].type, general.outputs[i].type);
      EXPECT_TRUE(specialised.outputs[i].bytes == general.outputs[i].bytes);
    }
  }
};
ON_EVERY_BACK_END(GatherTest);

TEST_P(GatherTest, MatchesASerialLoopAcrossBlockEdges) {
  const std::vector<float> a = RandomReals<float>(1000, 1);
  const std::vector<float> b = RandomReals<float>(1000, 2);
  for (const int count : {0, 1, 255, 256, 257, 511, 513, 1023, 1025, 100'003}) {
    const std::vector<int32_t> i = RandomInts(count, 0, 1000, 3);
    std::vector<float> expected;
    expected.reserve(i.size());
    for (const int k : i) expected.push_back(a[k] * b[k] > 0 ? a[k] * b[k] + 0.5F : -a[k] / 3);

    EXPECT_EQ(Evaluate<float>({"p = a[i] * b[i]; where(p > 0, p + 0.5, -a[i] / 3)"},
                              {{"a", Floats(a)}, {"b", Floats(b)}, {"i", Ints(i)}}),
              expected);
  }
}

TEST_P(GatherTest, FollowsEachIndexMode) {
  const Tensors tensors = {{"a", Ints({10, 20, 30, 40})}, {"i", Ints({-5, -1, 0, 4, 9})}};
  const auto under = [&](IndexMode mode) {
    return Evaluate<int32_t>({"a[i]", {}, mode, absl::int128(7)}, tensors);
  };
  EXPECT_THAT(under(IndexMode::kWrap), ElementsAre(40, 40, 10, 10, 20));
  EXPECT_THAT(under(IndexMode::kClip), ElementsAre(10, 10, 10, 40, 40));
  EXPECT_THAT(under(IndexMode::kFill), ElementsAre(7, 7, 10, 7, 7));
  EXPECT_THAT(Try({"a[i]"}, tensors),
              IsOutOfRange("index -5 at position 0 is out of range for axis 0 of 'a'"));
}

TEST_P(GatherTest, TakesRowsSeveralAxesSlicesAndNestedIndices) {
  const Tensors tensors = {
      {"a", Ints({1, 2, 3, 4, 5, 6}, {3, 2})}, {"i", Ints({2, -3})}, {"p", Ints({1, 2, 0})}};
  EXPECT_THAT(Evaluate<int32_t>({"a[i] * i"}, tensors), ElementsAre(10, -18, 2, -6));
  EXPECT_THAT(Evaluate<int32_t>({"a[p[i], 1]"}, tensors), ElementsAre(2, 4));
  EXPECT_THAT(Evaluate<int32_t>({"(a * p[:, None])[::-1, 1:]"}, tensors), ElementsAre(0, 8, 2));
}

TEST_P(GatherTest, ChecksIndicesThatNoResultNeeds) {
  const Tensors tensors = {{"a", Ints({1, 2})}, {"i", Ints({0, 1, 2})}, {"o", Ints({0, 2})}};
  for (const char* text :
       {"a[i][:2]", "a[i][0]", "a[i][:0]", "t = a[i]; a", "segment_sum(a[i], o)"}) {
    EXPECT_THAT(Try({text}, tensors), IsOutOfRange("index 2 at position 2")) << text;
  }
}

TEST_P(GatherTest, ABadIndexFailsItsOwnItemAndNamesTheFirst) {
  std::vector<int32_t> bad(50'000, 1);
  bad[49'000] = bad[31'337] = bad[40'000] = 1 << 30;
  const std::vector<Problem> problems = {
      Must(Gathering({"a[i]"}, {{"a", Ints({5, 6})}, {"i", Ints({1, 0, 1})}})),
      Must(Gathering({"x[k]"}, {{"x", Ints({1, 2, 3})}, {"k", Ints(bad)}}))};

  const auto answers = RunBatch(device(), problems);

  EXPECT_THAT(Must(answers[0]).outputs[0].As<int32_t>(), ElementsAre(6, 5, 6));
  EXPECT_THAT(answers[1], IsOutOfRange("index 1073741824 at position 31337"));
}

TEST_P(GatherTest, ReachesPositionsPastTwoToThe31) {
  const Tensors tensors = {{"r", Ints(RandomInts(70'000, 5, 6, 1))}, {"i", Ints({69'999, 70'000})}};
  EXPECT_THAT(Evaluate<int32_t>({"(r[:, None] * r)[-2:, -2:]"}, tensors),
              ElementsAre(25, 25, 25, 25));
  EXPECT_THAT(Try({"(r[:, None] * r)[i, -1]"}, tensors), IsOutOfRange("70000 at position 1"));
}

TEST_P(GatherTest, VectorsAndUnrolledRowsChangeNoBit) {
  for (const int64_t width : {3, 8, 264}) {
    const Tensors tensors = {{"t", Ints(RandomInts(50 * width, -99, 99, 1), {50, width})},
                             {"h", RandomBits(DType::kFloat16, {50, width}, 2)},
                             {"i", Ints(RandomInts(600, -50, 50, 3))},
                             {"o", Ints({0, 0, 7, 590, 600})}};
    for (const char* text :
         {"h[i], int8(t)[i], t[i] * i[:, None] + t[0], t[1:, ::-1] - t[:-1], t[:, 1:] > t[:, :-1]",
          "d = t[i] - t[i // 2]; segment_sum(d * sum(d * d, axis=-1)[:, None], o)",
          "max(t, axis=1, keepdims=True) - t, mean(t, axis=-1), argmin(t[i], axis=0)",
          "argmax(h, axis=1), argmin(t), mean(int8(t)), sum(t[i], axis=1), min(t[:, 1:-1], 1)"}) {
      ExpectSameWhenSpecialised({text}, tensors);
    }
  }
}

// Tiles of scattered keys, then of sorted ones, and a short one.
std::vector<int32_t> MixedKeys(int extent) {
  std::vector<int32_t> keys = RandomInts(300'001, -extent, extent, 1);
  std::sort(keys.begin() + 200'000, keys.end());
  return keys;
}

TEST_P(GatherTest, BinningChangesNoBit) {
  constexpr int kExtent = 4'000'037;
  const Tensors tensors = {{"a", RandomBits(DType::kInt16, {kExtent}, 2)},
                           {"i", Ints(MixedKeys(kExtent))}};
  ExpectSameWhenSpecialised({"a[i] + 1"}, tensors);
  ExpectSameWhenSpecialised({"a[i + 9] * 0.5 + i", {}, IndexMode::kFill}, tensors);
}

TEST_P(GatherTest, BinningNamesTheFirstBadIndex) {
  constexpr int kExtent = 4'000'037;
  std::vector<int32_t> keys = MixedKeys(kExtent);
  keys[20'001] = kExtent;
  keys[20'002] = keys[250'000] = -kExtent - 1;

  EXPECT_THAT(Try({.expression = "a[i]", .thresholds = kSpecialised},
                  {{"a", RandomBits(DType::kInt8, {kExtent}, 2)}, {"i", Ints(keys)}}),
              IsOutOfRange("index 4000037 at position 20001 "));
}

TEST_P(GatherTest, RepeatedDifferencesStaySmall) {
  std::string text;
  for (int i = 0; i < 40; ++i) text += "t = t[1:] - t[:-1]\n";
  std::vector<int32_t> ends(42);
  ends[0] = ends[41] = 3;

  EXPECT_THAT(Evaluate<int32_t>({text + "t"}, {{"t", Ints(ends)}}), ElementsAre(3, 3));
}

TEST(GatherPlan, NewSizesNamesAndNumbersKeepTheKey) {
  const auto key = [](absl::string_view text, const std::string& name, int64_t rows,
                      int64_t width) {
    const Tensors tensors = {{name, RandomBits(DType::kFloat32, {rows, width}, 1)},
                             {"i", Ints(RandomInts(rows + 3, 0, 1, 1))}};
    return Must(Gathering({text}, tensors)).plan->summary().key;
  };
  EXPECT_EQ(key("sum(a[i, 1:] ** 2 * 2, axis=1) + 2", "a", 2, 4),
            key("sum(x[i, 2:] ** 3 * 7.5, axis=-1) + 0", "x", 5000, 97));
}

TEST(GatherPlan, ForcesNeedNoArrayOfPairs) {
  const auto type = [](DType dtype, const Shape& shape) {
    return Must(TensorType::Make(dtype, shape));
  };
  const TensorType pairs = type(DType::kInt32, {50'000'000});
  const auto plan = Must(PlanGather(
      {"d = x[i] - x[j]; r2 = sum(d * d, axis=-1); segment_sum((r2 ** -7)[:, None] * d, o)",
       {{"x", type(DType::kFloat32, {1'000'000, 3})},
        {"i", pairs},
        {"j", pairs},
        {"o", type(DType::kInt64, {1'000'001})}}}));

  EXPECT_LT(plan->summary().workspace_bytes,
            pairs.elements() / 4);  // One would take 16 times that.
}

}  // namespace
}  // namespace headrace::testing
