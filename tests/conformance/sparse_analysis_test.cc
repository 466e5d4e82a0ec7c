// What a matrix's analysis takes: memory, and slices.
#include "tests/conformance/sparse_problems.h"
#include "tests/support/deferred_device.h"

namespace headrace::testing {
namespace {

// What streams pack into whole blocks, whatever the matrix.
constexpr int64_t kPackedBytes = 2 * BlockPool::kBlockBytes;

// Entries at these offsets from the diagonal, in this order.
Compressed Banded(int size, const std::vector<int>& offsets) {
  Compressed csr;
  for (int row = 0; row < size; ++row) {
    for (const int offset : offsets) {
      if (row + offset < 0 || row + offset >= size) continue;
      csr.columns.push_back(row + offset);
      csr.values.push_back(offset == 0 ? 1.1 : -0.1);
    }
    csr.offsets.push_back(static_cast<int32_t>(csr.columns.size()));
  }
  return csr;
}

int64_t BytesOf(const Problem& problem) {
  int64_t bytes = problem.plan->summary().outputs[0].bytes();
  for (const HostTensor& input : problem.inputs) bytes += input.type.bytes();
  return bytes;
}

class SparseAnalysis : public ::testing::Test {
 protected:
  // Beside the problem's inputs and output.
  int64_t PeakBytes(const Problem& problem) {
    device_.TakePeakBytes();
    Must(RunBatch(device_, {&problem, 1})[0]);
    return device_.TakePeakBytes() - BytesOf(problem);
  }

  DeferredDevice device_;
};

TEST_F(SparseAnalysis, PeaksWithinThreeTimesTheMatrixAndWithinTheWorkspace) {
  constexpr int kSize = 150'000;
  const std::vector<double> b(kSize, 1);
  const std::vector<int> mesh = {-400, -20, -1, 0, 1, 20, 400};
  const std::vector<int> lopsided = {-400, -20, -1, 0, 2, 30, 500};
  const std::vector<int> unsorted = {0, 400, 20, 1, -1, -20, -500};
  for (const std::vector<int>& offsets : {mesh, lopsided, unsorted, {-1, 0, 1}}) {
    const Compressed csr = Banded(kSize, offsets);
    for (const Ordering ordering : {Ordering::kMulticolor, Ordering::kNatural}) {
      SCOPED_TRACE(::testing::PrintToString(offsets));
      const Problem problem =
          MatrixProblems(csr).Solving(b, {.sweeps = 1, .relaxation = {.ordering = ordering}});
      const int64_t peak = PeakBytes(problem);
      EXPECT_GT(peak, csr.bytes());
      EXPECT_LE(peak, 3 * csr.bytes() + kPackedBytes);
      EXPECT_LE(peak, problem.plan->summary().workspace_bytes);
    }
  }
}

TEST_F(SparseAnalysis, AFallbackStaysWithinTheWorkspace) {
  constexpr int kSize = 150'000;
  Compressed csr = Banded(kSize, {-400, -20, -1, 0, 1, 20, 400});
  for (size_t i = 0; i < csr.values.size(); ++i) {
    csr.values[i] *= csr.values[i] < 0 ? 100 + i % 9 : 1;
  }
  const Problem problem = MatrixProblems(csr).Solving(
      std::vector(kSize, 1.0), {.max_iterations = 4,
                                .relaxation = {.ordering = Ordering::kNatural},
                                .allow_unconverged = true});
  const int64_t peak = PeakBytes(problem);
  EXPECT_GT(peak, 3 * csr.bytes()) << "the transpose was not analysed";
  EXPECT_LE(peak, problem.plan->summary().workspace_bytes);
}

TEST_F(SparseAnalysis, ALongChainIsAnalysedInSlices) {
  constexpr int kSize = 1'500'000;
  const Problem problem = MatrixProblems(Banded(kSize, {-1, 0})).Applying(std::vector(kSize, 1.0));
  const std::unique_ptr<Stream> stream = Must(device_.NewStream(Priority::kLow));
  std::vector<Buffer> inputs;
  inputs.reserve(problem.inputs.size());
  for (const HostTensor& input : problem.inputs) {
    inputs.push_back(Must(stream->Upload(absl::Cord(input.bytes))));
  }
  Builder build =
      static_cast<const SolvePlan&>(*problem.plan).a().NewBuilder({.ordering = Ordering::kNatural});
  int slices = 1;
  while (Must(build(*stream, inputs)) == nullptr) ++slices;
  EXPECT_GE(slices, 6);
}

}  // namespace
}  // namespace headrace::testing
