#include "kernels/solve/grid/grid.h"

#include <cmath>
#include <numbers>

#include "kernels/solve/plan.h"
#include "tests/reference/red_black.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using reference::PlainGrid;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr PlainGrid kInsulated = {.shape = {12, 9},
                                  .walls = {{{{{true}, {true}}}, {{{true}, {true}}}}}};

template <typename T>
Problem Solving(const PlainGrid& plain, const std::vector<T>& b, SolveOptions options,
                std::vector<T> x0 = {}) {
  GridOptions grid = {.shape = {plain.shape[0], plain.shape[1]},
                      .spacing = {plain.spacing[0], plain.spacing[1]}};
  for (const auto& pair : plain.walls) {
    auto& walls = grid.boundary.emplace_back();
    for (int side = 0; side < 2; ++side) {
      walls[side] = {pair[side].neumann ? WallKind::kNeumann : WallKind::kDirichlet,
                     {pair[side].value}};
    }
  }
  x0.resize(b.size());
  const DType dtype = sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  std::vector<HostTensor> inputs = {HostTensor::Of(dtype, b, grid.shape),
                                    HostTensor::Of(dtype, x0, grid.shape)};
  options.method = Method::kGaussSeidel;
  return {Must(PlanSolve({.a = {Must(PlanGrid(grid))},
                          .b = {.array = inputs[0].type, .input = 0},
                          .x0 = {.array = inputs[1].type, .input = 1},
                          .options = options})),
          inputs};
}

const SolveReport& ReportOf(const Answer& answer) {
  return std::any_cast<const SolveReport&>(answer.report);
}

class GridTest : public BackEndTest {
 protected:
  template <typename T>
  void ExpectReferenceSweeps(const PlainGrid& grid, int sweeps, Relaxation relaxation) const {
    const std::vector<T> b = RandomReals<T>(grid.shape[0] * grid.shape[1], 1);
    const std::vector<T> x0 = RandomReals<T>(std::ssize(b), 2);
    const std::vector<double> wide_b(b.begin(), b.end());
    std::vector<double> expected(x0.begin(), x0.end());
    for (int i = 0; i < sweeps; ++i) {
      for (const int half : {0, 1, 2, 3}) {
        if (relaxation.direction == (half < 2 ? Direction::kBackward : Direction::kForward)) {
          continue;
        }
        reference::RelaxColour(grid, wide_b, relaxation.omega, half == 1 || half == 2 ? 1 : 0,
                               expected);
      }
    }
    const std::vector<T> x =
        Must(Run(Solving(grid, b, {.sweeps = sweeps, .relaxation = relaxation}, x0)))
            .outputs[0]
            .template As<T>();
    int64_t wrong = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      if (!(std::abs(x[i] - expected[i]) <=
            40 * (sweeps + 1) * std::numeric_limits<T>::epsilon())) {
        ++wrong;
      }
    }
    EXPECT_EQ(wrong, 0) << grid.shape[0] << " x " << grid.shape[1] << ", " << sweeps << " sweeps";
  }
};
ON_EVERY_BACK_END(GridTest);

TEST(RedBlackReference, GivesASweepWorkedByHand) {
  std::vector<double> u(3);
  for (const int colour : {0, 1}) {
    reference::RelaxColour({.shape = {1, 3}}, {3, 2, 3}, 1, colour, u);
  }
  EXPECT_THAT(u, ElementsAre(0.75, 0.875, 0.75));
}

TEST_P(GridTest, SweepsMatchReferenceAcrossStripEdges) {
  const std::array<std::array<int64_t, 2>, 7> shapes = {
      {{1, 1}, {1, 37}, {41, 1}, {7, 112}, {33, 113}, {150, 364}, {301, 403}}};
  int variant = 0;
  for (const auto& shape : shapes) {
    for (const int sweeps : {0, 1, 2, 3, 13}) {
      const PlainGrid grid = {
          shape, {0.5, 0.7}, {{{{{false, 1}, {true, 0.5}}}, {{{true, -1}, {false, 2}}}}}};
      const Relaxation relaxation = {variant % 2 == 0 ? 1 : 1.3,
                                     static_cast<Direction>(1 + variant % 3)};
      ExpectReferenceSweeps<float>(grid, sweeps, relaxation);
      ExpectReferenceSweeps<double>(grid, sweeps, relaxation);
      ++variant;
    }
  }
}

TEST_P(GridTest, ManySweepsAtOnceEqualSingleSweepsBitForBit) {
  const PlainGrid grid = {.shape = {203, 500}, .spacing = {1, 3}};
  const std::vector<float> b = RandomReals<float>(int64_t{203} * 500, 3);
  std::vector<float> x;
  for (int i = 0; i < 11; ++i) {
    x = Must(Run(Solving(grid, b, {.sweeps = 1}, x))).outputs[0].As<float>();
  }

  EXPECT_TRUE(Must(Run(Solving(grid, b, {.sweeps = 11}))).outputs[0].As<float>() == x);
}

TEST_P(GridTest, TakesTheKnownNumberOfSweepsOnTheUnitSquare) {
  constexpr double kH = 1.0 / 32;
  const PlainGrid grid = {.shape = {31, 31}, .spacing = {kH, kH}};
  const std::vector<double> b(size_t{31} * 31, 1);
  const Answer plain = Must(Run(Solving(grid, b, {.rtol = 1e-6})));
  const Answer sor = Must(Run(
      Solving(grid, b, {.rtol = 1e-6, .relaxation = {2 / (1 + std::sin(std::numbers::pi * kH))}})));

  EXPECT_EQ(ReportOf(plain).iterations, 1449);
  EXPECT_EQ(ReportOf(sor).iterations, 100);
  EXPECT_EQ(ReportOf(sor).history.size(), 101);
  EXPECT_EQ(ReportOf(sor).history.front(), 1);
  EXPECT_LE(ReportOf(sor).history.back(), 1e-6);
}

TEST_P(GridTest, ScalesWithHugeAndTinyRightSides) {
  const PlainGrid grid = {.shape = {8, 5}};
  const auto unit = Must(Run(Solving(grid, std::vector(40, 1.0), {}))).outputs[0].As<double>();
  for (const double scale : {1e-170, 1e160}) {
    auto x = Must(Run(Solving(grid, std::vector(40, scale), {}))).outputs[0].As<double>();
    for (double& value : x) value /= scale;
    EXPECT_THAT(x, Pointwise(DoubleNear(1e-12), unit));
  }
  EXPECT_THAT(Must(Run(Solving(grid, std::vector(40, 0.0), {}, std::vector(40, 3.0))))
                  .outputs[0]
                  .As<double>(),
              Each(0));
}

TEST_P(GridTest, AnInsulatedGridNeedsBalancedSourcesAndGetsZeroMean) {
  const std::vector<double> b = RandomReals<double>(108, 4);
  EXPECT_THAT(Run(Solving(kInsulated, b, {})),
              FailsWith(absl::StatusCode::kFailedPrecondition, "project"));

  const auto x = Must(Run(Solving(kInsulated, b, {.project = true}))).outputs[0].As<double>();
  EXPECT_NEAR(std::accumulate(x.begin(), x.end(), 0.0), 0, 1e-11);
  EXPECT_NEAR(2 * x[0] - x[1] - x[9], b[0] - std::accumulate(b.begin(), b.end(), 0.0) / 108, 1e-7);
}

TEST_P(GridTest, NeverPassesOffAnUnconvergedAnswer) {
  const PlainGrid grid = {.shape = {10, 10}};
  const std::vector<double> b = RandomReals<double>(100, 5);
  constexpr auto kNoSolution = absl::StatusCode::kFailedPrecondition;
  EXPECT_THAT(Run(Solving(grid, b, {.max_iterations = 5})),
              FailsWith(kNoSolution, "(max_iterations)"));
  EXPECT_THAT(Run(Solving(grid, b, {.rtol = 1e-30})), FailsWith(kNoSolution, "(stagnated)"));
  EXPECT_EQ(ReportOf(Must(Run(Solving(grid, b, {.max_iterations = 5, .allow_unconverged = true}))))
                .outcome,
            Outcome::kMaxIterations);
}

TEST_P(GridTest, ABatchGivesEachItemItsLoneBitsAndItsOwnFailure) {
  for (const SolveOptions& options : {SolveOptions{.project = true}, SolveOptions{.sweeps = 9}}) {
    std::vector<Problem> problems;
    for (unsigned seed = 0; seed < 5; ++seed) {
      std::vector<float> b = RandomReals<float>(108, seed);
      if (seed == 2) b[17] = NAN;
      problems.push_back(Solving(kInsulated, b, options));
    }
    const auto answers = RunBatch(device(), problems);

    EXPECT_THAT(answers[2], IsInvalid("NaN"));
    for (const int i : {0, 1, 3, 4}) {
      EXPECT_EQ(Must(answers[i]).outputs[0].bytes, Must(Run(problems[i])).outputs[0].bytes);
    }
  }
}

}  // namespace
}  // namespace headrace::testing
