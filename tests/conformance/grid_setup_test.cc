// What a grid's set-up takes: memory, slices and time.
#include <cmath>

#include "kernels/solve/grid/grid.h"
#include "kernels/solve/plan.h"
#include "tests/support/back_ends.h"
#include "tests/support/deferred_device.h"

namespace headrace::testing {
namespace {

const std::array<Wall, 2> kInsulated = {{{WallKind::kNeumann}, {WallKind::kNeumann}}};

// An insulated grid with the conductivity `k(index)`, and random numbers for b.
template <typename Conductivity>
Problem Insulated(GridOptions grid, const Conductivity& k, SolveOptions options) {
  const int64_t cells = Must(CountElements(grid.shape));
  std::vector<double> values(cells);
  for (int64_t i = 0; i < cells; ++i) values[i] = k(i);
  const std::vector<HostTensor> inputs = {
      HostTensor::Of(DType::kFloat64, RandomReals<double>(cells, 1), grid.shape),
      HostTensor::Of(DType::kFloat64, values, grid.shape)};
  grid.boundary = {kInsulated};
  grid.conductivity = {.array = inputs[1].type, .input = 1};
  options.project = options.allow_unconverged = true;
  return {Must(PlanSolve({.a = {Must(PlanGrid(grid))},
                          .b = {.array = inputs[0].type, .input = 0},
                          .options = options})),
          inputs};
}

// An obstacle, a faint cell and a strong pair make all the others a region of both kinds.
double WithAllRegions(int64_t i) {
  if (i == 8 || i == 9) return 1e9;
  return i == 0 ? 0 : i == 5 ? 1e-9 : 1;
}

TEST(GridWorkspace, HoldsAllThatASolveAllocatesAndLittleMore) {
  constexpr int64_t kPackingBytes = 3 * BlockPool::kBlockBytes;
  DeferredDevice device;
  const GridOptions flat = {.shape = {601, 500}};
  const GridOptions stretched = {.shape = {60, 65, 70}, .spacing = {1, 100, 1e4}};
  for (const auto& [grid, method] : {std::pair(flat, Method::kGaussSeidel),
                                     {flat, Method::kBicgstab},
                                     {stretched, Method::kCg}}) {
    const Problem problem =
        Insulated(grid, WithAllRegions, {.method = method, .max_iterations = 0});
    device.TakePeakBytes();
    Must(RunBatch(device, {&problem, 1})[0]);

    const int64_t taken = device.TakePeakBytes() - 3 * problem.inputs[0].type.bytes();
    EXPECT_LE(taken, problem.plan->summary().workspace_bytes + kPackingBytes);
    EXPECT_GE(taken, problem.plan->summary().workspace_bytes * 3 / 4);
  }
}

TEST(GridBuilder, TakesASliceAtATime) {
  DeferredDevice device;
  const auto stream = Must(device.NewStream(Priority::kLow));
  const Shape shape = {device.description().slice_work / 200'000 + 1, 1000};
  const TensorType type = Must(TensorType::Make(DType::kBool, shape));
  const Buffer none = Must(stream->Allocate(type.bytes()));
  stream->Zero(none.data(), none.size());

  const auto plan = Must(PlanGrid({.shape = shape, .fixed = Field{.array = type}}));
  Builder builder = plan->NewBuilder({Method::kCg});
  int slices = 0;
  for (std::shared_ptr<const Operator> a; a == nullptr; ++slices) {
    a = Must(builder(*stream, {&none, 1}));
    ASSERT_TRUE(stream->Wait().ok());
  }

  EXPECT_GT(slices, 2);
}

class GridRegionsTest : public BackEndTest {};
ON_EVERY_BACK_END(GridRegionsTest);

// A corridor that winds up and down the columns, cut in two half way along.
TEST_P(GridRegionsTest, EachHalfOfALabyrinthGetsZeroMean) {
  constexpr int64_t kSide = 401;
  const auto open = [](int64_t i) {
    const int64_t x = i % kSide;
    return x % 2 == 0 || (x != 201 && i / kSide == (x % 4 == 1 ? 0 : kSide - 1)) ? 1.0 : 0.0;
  };
  const auto x = Must(Run(Insulated({.shape = {kSide, kSide}}, open, {.max_iterations = 1})))
                     .outputs[0]
                     .As<double>();

  std::array<double, 2> halves = {};
  double first_column = 0;
  double magnitude = 0;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    halves[i % kSide > 201 ? 1 : 0] += x[i];
    if (i % kSide == 0) first_column += x[i];
    magnitude += std::abs(x[i]);
  }
  EXPECT_THAT(halves, ::testing::Each(::testing::DoubleNear(0, 1e-12 * magnitude)));
  EXPECT_GT(std::abs(first_column), 1e-6 * magnitude);
}

}  // namespace
}  // namespace headrace::testing
