// What a back end does in one launch must equal what the portable kernels do in many.
#include <cmath>

#include "kernels/cpu/device.h"
#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"
#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using Walls = std::array<Wall, 2>;

const Walls kMixed = {{{.kind = WallKind::kNeumann}, {.kind = WallKind::kRobin, .a = 1, .b = 0.3}}};
const Walls kPeriodic = {{{.kind = WallKind::kPeriodic}, {.kind = WallKind::kPeriodic}}};

// Two systems of random numbers.
template <typename T>
HostTensor RandomPair(Shape shape, unsigned seed) {
  shape.insert(shape.begin(), 2);
  return HostTensor::Of(sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64,
                        RandomReals<T>(Must(CountElements(shape)), seed), shape);
}

// Its inputs are b, x0 and, if `variable`, a conductivity with a few obstacles.
template <typename T>
Problem RandomProblem(GridOptions grid, bool variable, const SolveOptions& options) {
  std::vector<HostTensor> inputs = {RandomPair<T>(grid.shape, 1), RandomPair<T>(grid.shape, 2)};
  if (variable) {
    std::vector<double> k = RandomReals<double>(Must(CountElements(grid.shape)), 3);
    for (double& value : k) value = value < -0.9 ? 0 : std::exp(value);
    inputs.push_back(HostTensor::Of(DType::kFloat64, k, grid.shape));
    grid.conductivity = {.array = inputs[2].type, .input = 2};
  }
  return {Must(PlanSolve({.a = {Must(PlanGrid(grid))},
                          .b = {.array = inputs[0].type, .input = 0},
                          .x0 = {.array = inputs[1].type, .input = 1},
                          .options = options})),
          inputs};
}

class GridFastPathTest : public BackEndTest {
 protected:
  // The CPU has only the portable kernels.
  static HostTensor OnCpu(const Problem& problem) {
    static const auto cpu =
        cpu::OpenDevice(std::make_shared<Budget>("host memory", int64_t{1} << 30));
    return Must(RunBatch(*cpu, {&problem, 1})[0]).outputs[0];
  }

  void SetUp() override {
    if (GetParam() == "cpu") GTEST_SKIP() << "the CPU is what the others are compared with";
    BackEndTest::SetUp();
  }
};
ON_EVERY_BACK_END(GridFastPathTest);

TEST_P(GridFastPathTest, SweepsGiveThePortableBitsAcrossTileEdges) {
  int variant = 0;
  for (const Shape& shape : {Shape{1, 104},
                             {2, 105},
                             {3, 26},
                             {61, 113},
                             {700, 230},
                             {2, 24, 64},
                             {9, 64, 65},
                             {31, 33, 121},
                             {70, 65, 27},
                             {14, 128},
                             {150, 230},
                             {8, 64, 122}}) {
    for (const int sweeps : {1, 2, 5, 12, 13, 7, 3}) {
      const Relaxation relaxation = {variant % 5 < 3 ? 1 : 1.3,
                                     static_cast<Direction>(1 + variant % 3)};
      GridOptions grid = {.shape = shape, .spacing = {0.7}};
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        const bool wraps = shape[axis] % 2 == 0 && (sweeps >> axis) % 2 == 1;
        grid.boundary.push_back(wraps ? kPeriodic : kMixed);
      }
      const bool variable = variant++ % (shape.size() == 2 ? 2 : 11) == 0;
      const SolveOptions options = {.sweeps = sweeps, .relaxation = relaxation};
      for (const Problem& problem : {RandomProblem<float>(grid, variable, options),
                                     RandomProblem<double>(grid, variable, options)}) {
        EXPECT_TRUE(Must(Run(problem)).outputs[0].bytes == OnCpu(problem).bytes)
            << problem.inputs[0].type.ToString() << ", " << sweeps << " sweeps";
      }
    }
  }
}

// The cycles agree bit for bit, which leaves only the order of the sums that size the step.
TEST_P(GridFastPathTest, OneIterationGivesThePortableIterate) {
  const SolveOptions options = {.max_iterations = 1, .project = true, .allow_unconverged = true};
  for (const Shape& shape : {Shape{2, 2},
                             {64, 64},
                             {65, 66},
                             {6, 300},
                             {236, 261},
                             {20, 66, 67},
                             {17000, 4},
                             {9, 5, 3}}) {
    for (const Walls& walls : {kMixed, kPeriodic}) {
      for (const bool variable : {false, true}) {
        const Problem problem =
            RandomProblem<double>({.shape = shape, .boundary = {walls}}, variable, options);
        const auto x = Must(Run(problem)).outputs[0].As<double>();
        const auto expected = OnCpu(problem).As<double>();

        int64_t wrong = 0;
        for (size_t i = 0; i < x.size(); ++i) wrong += std::abs(x[i] - expected[i]) < 1e-10 ? 0 : 1;
        EXPECT_EQ(wrong, 0) << ToString(shape) << (variable ? ", variable" : "");
      }
    }
  }
}

}  // namespace
}  // namespace headrace::testing
