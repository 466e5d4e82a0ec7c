#include <algorithm>

#include "tests/conformance/sparse_problems.h"

namespace headrace::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr auto kNoSolution = absl::StatusCode::kFailedPrecondition;

SolveOptions NaturalSweep(double omega, Direction direction) {
  return {.sweeps = 1, .relaxation = {omega, direction, Ordering::kNatural}};
}

// Between them: one block, chained and wide groups, and rows that share a warp, fill one or span
// several.
const std::vector<PlainMatrix>& Samples() {
  static const std::vector<PlainMatrix> samples = {
      {{{0, 3.0}}},
      RandomMatrix({.size = 300, .links = 3}),
      RandomMatrix({.size = 700, .links = 4, .symmetric = false}),
      RandomMatrix({.size = 400, .links = 150}),
      TwentySevenPoint(13),
      RandomMatrix({.size = 9000, .links = 2, .hubs = {130, 900, 2500, 30000}}),
      RandomMatrix({.size = 9000, .links = 3, .hubs = {8000}, .symmetric = false}),
  };
  return samples;
}

class SparseTest : public BackEndTest {
 protected:
  template <typename T = double>
  std::vector<double> Result(const Problem& problem) const {
    const std::vector<T> x = Must(Run(problem)).outputs[0].As<T>();
    return {x.begin(), x.end()};
  }

  SolveReport Report(const Problem& problem) const {
    return std::any_cast<SolveReport>(Must(Run(problem)).report);
  }

  template <typename T>
  void ExpectSerialSweeps(const PlainMatrix& a, const Relaxation& relaxation) const {
    constexpr int kSweeps = 2;
    std::vector<int> rows(a.size());
    std::iota(rows.begin(), rows.end(), 0);
    if (relaxation.ordering == Ordering::kMulticolor) {
      const std::vector<int> colours = reference::FirstFitColours(a);
      std::ranges::stable_sort(rows, {}, [&](int row) { return colours[row]; });
    }
    const std::vector<T> b = RandomReals<T>(std::ssize(a), 1);
    std::vector<double> expected(a.size());
    for (int half = 0; half < 2 * kSweeps; ++half) {
      if (relaxation.direction != (half % 2 == 0 ? Direction::kBackward : Direction::kForward)) {
        reference::RelaxRows(a, {b.begin(), b.end()}, relaxation.omega, rows, expected);
      }
      std::ranges::reverse(rows);
    }
    EXPECT_THAT(
        Result<T>(MatrixProblems(a).Solving(b, {.sweeps = kSweeps, .relaxation = relaxation})),
        Pointwise(DoubleNear(200 * std::numeric_limits<T>::epsilon()), expected));
  }
};
ON_EVERY_BACK_END(SparseTest);

TEST(SparseReference, GivesASweepAndColoursWorkedByHand) {
  std::vector<double> x(3);
  reference::RelaxRows(Tridiagonal(3, 4), {3, 2, 3}, 1, {0, 1, 2}, x);
  EXPECT_THAT(x, ElementsAre(0.75, 0.6875, 0.921875));
  EXPECT_THAT(reference::FirstFitColours({{{1, 1}, {2, 1}}, {}, {{1, 1}}, {{2, 1}}}),
              ElementsAre(0, 1, 2, 0));
}

TEST_P(SparseTest, NaturalSweepsGiveTheIteratesWorkedByHand) {
  const MatrixProblems a(Tridiagonal(3, 4));
  const std::vector<double> b = {3, 2, 3};
  EXPECT_THAT(Result(a.Solving(b, NaturalSweep(1, Direction::kForward))),
              ElementsAre(0.75, 0.6875, 0.921875));
  EXPECT_THAT(Result(a.Solving(b, NaturalSweep(1.5, Direction::kForward))),
              ElementsAre(1.125, 1.171875, 1.564453125));
  EXPECT_THAT(Result(a.Solving(b, NaturalSweep(1.5, Direction::kSymmetric))),
              ElementsAre(0.8922271728515625, 0.8792724609375, 0.7822265625));

  const MatrixProblems upper(PlainMatrix{{{0, 2}, {1, 1}}, {{1, 2}}});
  EXPECT_THAT(Result(upper.Solving<double>({3, 2}, NaturalSweep(1, Direction::kForward))),
              ElementsAre(1.5, 1));
}

TEST_P(SparseTest, ASymmetricSweepLeavesTheKnownResidualOnTheCube) {
  const PlainMatrix a = TwentySevenPoint(16);
  const std::vector<double> b = reference::Multiply(a, std::vector(a.size(), 1.0));
  const auto x = Result(MatrixProblems(a).Solving(b, NaturalSweep(1, Direction::kSymmetric)));
  EXPECT_NEAR(reference::RelativeResidual(a, b, x), 0.2420176952, 1e-10);
}

TEST_P(SparseTest, SweepsMatchTheSerialLoop) {
  int variant = 0;
  for (const PlainMatrix& a : Samples()) {
    for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
      SCOPED_TRACE(absl::StrCat(a.size(), " rows, variant ", ++variant));
      ExpectSerialSweeps<double>(a, {1.3, Direction::kSymmetric, ordering});
      ExpectSerialSweeps<float>(a, {1, static_cast<Direction>(1 + variant % 3), ordering});
    }
  }
}

TEST_P(SparseTest, SweepsMatchTheSerialLoopWhereGroupsFillTheDevice) {
  const PlainMatrix a = RandomMatrix({.size = 200'000, .links = 1, .hubs = {5000}});
  for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
    ExpectSerialSweeps<double>(a, {1, Direction::kSymmetric, ordering});
  }
}

TEST_P(SparseTest, ColoursAChainThatIsTooLongToTakeInOrder) {
  const PlainMatrix a = Tridiagonal(20'000, 3);
  const std::vector<double> b = RandomReals<double>(20'000, 2);
  for (const Method method : {Method::kGaussSeidel, Method::kCg}) {
    const auto x = Result(MatrixProblems(a).Solving(b, {.method = method}));
    EXPECT_LE(reference::RelativeResidual(a, b, x), 1e-8);
  }
}

TEST_P(SparseTest, SweepsAChainWhoseLevelsTakeSeveralSlicesToFind) {
  ExpectSerialSweeps<double>(Tridiagonal(20'000, 3), {.ordering = Ordering::kNatural});
}

TEST_P(SparseTest, ProductsMatchTheReferenceAndNeedNoDiagonal) {
  for (PlainMatrix a : Samples()) {
    a[0].erase(0);
    a.back().clear();
    const std::vector<double> x = RandomReals<double>(std::ssize(a), 3);
    EXPECT_THAT(Result(MatrixProblems(a).Applying(x)),
                Pointwise(DoubleNear(1e-10), reference::Multiply(a, x)));
  }
}

TEST_P(SparseTest, KrylovMethodsMeetTheToleranceAndReportTheTrueResidual) {
  for (const PlainMatrix& a : Samples()) {
    const MatrixProblems problems(a);
    const std::vector<double> b = RandomReals<double>(std::ssize(a), 4);
    for (const Method method : {Method::kAuto, Method::kBicgstab}) {
      for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
        const Answer answer = Must(
            Run(problems.Solving(b, {.method = method, .relaxation = {.ordering = ordering}})));
        const auto report = std::any_cast<SolveReport>(answer.report);
        EXPECT_LE(report.residual, 1e-8);
        EXPECT_NEAR(report.residual,
                    reference::RelativeResidual(a, b, answer.outputs[0].As<double>()), 1e-11);
        EXPECT_LE(report.iterations, 40) << a.size() << " rows";
        EXPECT_EQ(std::ssize(report.history), report.iterations + 1);
        EXPECT_NEAR(report.history.front(), 1, 1e-14);
      }
    }
  }
}

TEST_P(SparseTest, AutoTakesCgWhereTheMatrixMayBeDefinite) {
  const std::vector<double> b = RandomReals<double>(50, 5);
  PlainMatrix a = Tridiagonal(50, -4);
  a[3][4] *= 1 + 1e-15;
  EXPECT_EQ(Report(MatrixProblems(a).Solving(b)).method, Method::kCg);
  a[7][7] = 4;
  EXPECT_EQ(Report(MatrixProblems(a).Solving(b)).method, Method::kBicgstab);
  a[3][4] = -2;
  EXPECT_THAT(Run(MatrixProblems(a).Solving(b, {.method = Method::kCg})),
              IsInvalid("A[3, 4] differs from A[4, 3]"));
}

TEST_P(SparseTest, AutoFallsBackWhereSweepsAreUnstableAndEachSystemKeepsItsBits) {
  // The second has enough entries for a back end's own layout.
  PlainMatrix large = Convection(1000);
  for (int row = 1000; row < 9000; ++row) large.push_back({{row, 3}, {row - 1000, 0.1}});
  for (const PlainMatrix& a : {Convection(1000), large}) {
    const MatrixProblems problems(a);
    const std::vector<double> hard = RandomReals<double>(std::ssize(a), 8);
    EXPECT_THAT(Run(problems.Solving(hard, {.method = Method::kBicgstab})),
                FailsWith(kNoSolution, "try method auto"));
    const std::vector<double> x = Result(problems.Solving(hard));
    EXPECT_LE(reference::RelativeResidual(a, hard, x), 1e-8);

    const std::vector<Problem> batch = {problems.Solving(std::vector(a.size(), 0.0)),
                                        problems.Solving(hard)};
    EXPECT_TRUE(Must(RunBatch(device(), batch)[1]).outputs[0].As<double>() == x);
  }
}

TEST_P(SparseTest, TheResidualKeepsWhatRoundingWouldLoseInARowOfAnyLength) {
  // The terms of the first row cancel in pairs, but for the two of size 1.
  for (const int pairs : {2, 20, 30'000}) {
    PlainMatrix a(2 * pairs + 2);
    const std::vector<double> x(a.size(), 1);
    for (int i = 0; i < std::ssize(a); ++i) {
      a[i][i] = 1;
      a[0][i] = i % (pairs + 1) == 0 ? 1 : (i <= pairs ? 0x1p70 : -0x1p70);
    }
    std::vector<double> b = x;
    b[0] = 2;

    EXPECT_EQ(Result(MatrixProblems(a).Solving(b, {.max_iterations = 0}, /*x0=*/1)), x) << pairs;
  }
}

TEST_P(SparseTest, RefusesFloat32WorkOnAMatrixBeyondThatRange) {
  const std::vector<float> ones = {1, 1};
  const MatrixProblems huge(PlainMatrix{{{0, 1}, {1, 1e50}}, {{1, 1}}});
  EXPECT_THAT(Run(huge.Solving(ones, {.sweeps = 1})),
              IsInvalid("largest entry has magnitude 1e+50"));
  EXPECT_THAT(Run(huge.Applying(ones)), IsInvalid("make x float64"));
  const MatrixProblems tiny(PlainMatrix{{{0, 1}}, {{1, 1e-50}}});
  EXPECT_THAT(Run(tiny.Solving(ones, {.sweeps = 1})), IsInvalid("least diagonal entry"));
  EXPECT_THAT(Result<float>(tiny.Applying(ones)), ElementsAre(1, 0));
  EXPECT_THAT(Result<float>(tiny.Solving<float>({1, 0})), ElementsAre(1, 0));
}

TEST_P(SparseTest, ShuffledRowsDuplicatesAndZerosGiveTheCanonicalBits) {
  for (const PlainMatrix& a : {Samples()[2], Samples()[5]}) {
    Compressed untidy;
    for (const auto& row : a) {
      for (const double share : {0.5, 0.0, 0.5}) {
        for (auto entry = row.rbegin(); entry != row.rend(); ++entry) {
          untidy.columns.push_back(share == 0 ? entry->first / 2 : entry->first);
          untidy.values.push_back(share * entry->second);
        }
      }
      untidy.offsets.push_back(static_cast<int32_t>(untidy.columns.size()));
    }
    const std::vector<double> b = RandomReals<double>(std::ssize(a), 6);
    EXPECT_TRUE(Result(MatrixProblems(untidy).Solving(b)) == Result(MatrixProblems(a).Solving(b)));
  }
}

TEST_P(SparseTest, NamesWhatIsWrongWithAMatrix) {
  const auto solve = [&](const Compressed& csr) {
    return Run(MatrixProblems(csr).Solving<double>({1, 1}));
  };
  EXPECT_THAT(solve({{1, 1, 2}, {0, 1}, {1, 1}}), IsInvalid("row_offsets[0] is 1"));
  EXPECT_THAT(solve({{0, -7, 2}, {0, 1}, {1, 1}}), IsInvalid("row_offsets[1] is -7"));
  EXPECT_THAT(solve({{0, 1 << 30, 2}, {0, 1}, {1, 1}}), IsInvalid("row_offsets[1] is 1073741824"));
  EXPECT_THAT(solve({{0, 1, 1}, {0, 1}, {1, 1}}), IsInvalid("row_offsets[2] is 1"));
  EXPECT_THAT(solve({{0, 1, 2}, {0, 2}, {1, 1}}), IsInvalid("column_indices[1] is 2"));
  EXPECT_THAT(solve({{0, 1, 2}, {-1, 1}, {1, 1}}), IsInvalid("column_indices[0] is -1"));
  EXPECT_THAT(solve({{0, 1, 2}, {0, 1}, {1, NAN}}), IsInvalid("infinity in row 1, column 1"));
  EXPECT_THAT(solve({{0, 2, 3}, {0, 0, 1}, {1e308, 1e308, 1}}), IsInvalid("infinity in row 0"));
  EXPECT_THAT(solve({{0, 1, 3}, {1, 0, 1}, {1, 1, 2}}), IsInvalid("zero diagonal in row 0"));
  EXPECT_THAT(solve({{0, 1, 3}, {0, 1, 1}, {1, 2, -2}}), IsInvalid("zero diagonal in row 1"));
  EXPECT_THAT(solve({{0, 0, 0}, {}, {}}), IsInvalid("zero diagonal in row 0"));
}

TEST_P(SparseTest, NeverPassesOffAnUnconvergedAnswer) {
  const MatrixProblems indefinite(PlainMatrix{{{0, 1}, {1, 2}}, {{0, 2}, {1, 1}}});
  EXPECT_THAT(Run(indefinite.Solving<double>({1, 1}, {.method = Method::kGaussSeidel})),
              FailsWith(kNoSolution, "(diverged)"));
  const MatrixProblems singular(PlainMatrix{{{0, 1}, {1, -1}}, {{0, -1}, {1, 1}}});
  const MatrixProblems a(TwentySevenPoint(6));
  const std::vector<double> b = RandomReals<double>(216, 7);
  for (const Method method : {Method::kGaussSeidel, Method::kCg, Method::kBicgstab}) {
    EXPECT_THAT(Run(singular.Solving<double>({1, 2}, {.method = method, .max_iterations = 500})),
                FailsWith(kNoSolution, "no solution"));
    EXPECT_THAT(Run(a.Solving(b, {.method = method, .max_iterations = 3})),
                FailsWith(kNoSolution, "(max_iterations): the relative residual"));
    EXPECT_THAT(Run(a.Solving(b, {.method = method, .rtol = 0})),
                FailsWith(kNoSolution, "(stagnated)"));
  }
}

TEST_P(SparseTest, HugeRowsDoNotHideTheRest) {
  PlainMatrix a = Tridiagonal(40, 2);
  std::vector<double> b(40);
  a[0][0] = a[39][39] = 1e20;
  b[39] = 39e20;
  std::vector<double> line(40);
  std::iota(line.begin(), line.end(), 0);
  for (const Method method : {Method::kGaussSeidel, Method::kCg, Method::kBicgstab}) {
    EXPECT_THAT(Result(MatrixProblems(a).Solving(b, {.method = method})),
                Pointwise(DoubleNear(1e-3), line));
  }
}

TEST_P(SparseTest, ScalesWithHugeAndTinyMatricesAndRightSides) {
  const auto unit = Result(MatrixProblems(Tridiagonal(30, 3)).Solving(std::vector(30, 1.0)));
  for (const auto& [a_scale, b_scale] :
       {std::pair(1.0, 1e-170), {1.0, 1e160}, {1e-200, 1.0}, {1e200, 1e200}}) {
    Compressed csr = Compressed::Of(Tridiagonal(30, 3));
    for (double& value : csr.values) value *= a_scale;
    for (const Method method : {Method::kCg, Method::kBicgstab}) {
      auto x = Result(MatrixProblems(csr).Solving(std::vector(30, b_scale), {.method = method}));
      for (double& value : x) value *= a_scale / b_scale;
      EXPECT_THAT(x, Pointwise(DoubleNear(1e-6), unit));
    }
  }
}

TEST_P(SparseTest, EachOfManySystemsGetsItsLoneBits) {
  constexpr int kSystems = 10;
  for (const PlainMatrix& a : {Samples()[1], Samples()[5]}) {
    const MatrixProblems problems(a);
    for (const SolveOptions& options :
         {SolveOptions{}, {.method = Method::kBicgstab}, {.sweeps = 3}}) {
      std::vector<double> all_b;
      std::vector<double> all_x;
      std::vector<Problem> batch;
      for (int system = 0; system < kSystems; ++system) {
        std::vector<double> b = RandomReals<double>(std::ssize(a), system);
        std::fill(b.begin() + std::ssize(b) * system / kSystems, b.end(), 0);
        batch.push_back(problems.Solving(b, options));
        std::ranges::copy(b, std::back_inserter(all_b));
        std::ranges::copy(Result(batch.back()), std::back_inserter(all_x));
      }
      EXPECT_TRUE(Result(problems.Solving(all_b, options)) == all_x);
      std::vector<double> batched_x;
      for (const auto& answer : RunBatch(device(), batch)) {
        std::ranges::copy(Must(answer).outputs[0].As<double>(), std::back_inserter(batched_x));
      }
      EXPECT_TRUE(batched_x == all_x);
    }
  }
}

TEST_P(SparseTest, AStoredMatrixIsAnalysedOnceForEachOrdering) {
  const MatrixProblems a(TwentySevenPoint(4));
  const auto launches = [&](Ordering ordering) {
    const int64_t before = device().counters().launches;
    Result(a.Solving(std::vector(64, 1.0), {.sweeps = 1, .relaxation = {.ordering = ordering}}));
    return device().counters().launches - before;
  };
  for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
    EXPECT_GT(launches(ordering), 10);
  }
  for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
    EXPECT_LE(launches(ordering), 4);
  }
}

}  // namespace
}  // namespace headrace::testing
