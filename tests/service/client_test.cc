// The C++ client's stored data, batches, transfers and options, against a real server.
#include "headrace/client.h"

#include <numeric>

#include "absl/time/clock.h"
#include "tests/service/server_process.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

using absl::StatusCode;
using client::Array;
using client::Client;
using client::StoredTensor;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

template <typename T>
std::vector<T> Elements(const absl::StatusOr<client::Result>& result) {
  return Must(Must(result).outputs.at(0).ToVector<T>());
}

Array Counting(int64_t count) {
  std::vector<int32_t> elements(count);
  std::iota(elements.begin(), elements.end(), 0);
  return Array::Of(std::move(elements));
}

// Stopping a server takes seconds, so the tests share one and leave it empty.
class ClientTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { server_.emplace(std::vector<std::string>{"--lease-seconds=1"}); }
  static void TearDownTestSuite() { server_.reset(); }

  void TearDown() override {
    EXPECT_THAT(gpu_.Info(), IsOk());
    EXPECT_EQ(server_->Metrics().Sum("headrace_stored_ids"), 0);
  }

  static inline std::optional<ServerProcess> server_;
  const Client gpu_{server_->address()};
};

TEST_F(ClientTest, StoredTensorsAreInputsAndResults) {
  const StoredTensor table = Must(gpu_.Put(Counting(6)));
  const StoredTensor rows = Must(table.Reshape({-1, 2}));
  const StoredTensor kept =
      Must(gpu_.Gather("a[1] * 2", {{"a", rows}}, {}, {.keep = true})).kept[0];

  EXPECT_THAT(rows.shape(), ElementsAre(3, 2));
  EXPECT_THAT(Must(Must(gpu_.Download(kept)).ToVector<int32_t>()), ElementsAre(4, 6));
  EXPECT_THAT(table.Reshape({4}), IsInvalid(""));
  table.Free();
  EXPECT_THAT(gpu_.Download(rows), FailsWith(StatusCode::kNotFound, "freed"));
}

TEST_F(ClientTest, EmptyAndBoolArraysMakeTheRoundTrip) {
  const Array empty = Must(gpu_.Download(Must(gpu_.Put(Array::Of<float>({}, {0, 3})))));
  const Array flags = Must(gpu_.Download(Must(gpu_.Put(Array::Of<bool>({true, false})))));

  EXPECT_THAT(empty.shape, ElementsAre(0, 3));
  EXPECT_THAT(Must(flags.ToVector<bool>()), ElementsAre(true, false));
  EXPECT_THAT(gpu_.Put(Array{flags.dtype, {3}, flags.bytes}), IsInvalid("2 bytes; expected 3"));
}

TEST_F(ClientTest, LargeInputsAndResultsTravelInChunks) {
  const Array large = Counting(5'000'003);
  int64_t transfers = 0;
  const auto count = [&](int64_t done, int64_t total) { transfers += done == total ? 1 : 0; };

  const client::Result result =
      Must(gpu_.Gather("a + 0", {{"a", large}}, {}, {.transfer_progress = count}));

  EXPECT_TRUE(result.outputs.at(0).bytes == large.bytes);
  EXPECT_EQ(transfers, 2);
}

TEST_F(ClientTest, DownloadsIntoTheCallersMemory) {
  const StoredTensor stored = Must(gpu_.Put(Counting(3)));
  std::array<int32_t, 3> into = {};

  EXPECT_THAT(gpu_.Download(stored, std::as_writable_bytes(std::span(into))), IsOk());
  EXPECT_THAT(into, ElementsAre(0, 1, 2));
  EXPECT_THAT(gpu_.Download(stored, std::as_writable_bytes(std::span(into).first(2))),
              IsInvalid("expected 12"));
}

TEST_F(ClientTest, AHandleOutlivesItsLeaseAndItsClient) {
  const StoredTensor stored = Must(Client(server_->address()).Put(Counting(2)));
  absl::SleepFor(absl::Seconds(1.5));
  EXPECT_THAT(gpu_.Download(stored), IsOk());
}

TEST_F(ClientTest, LaterStepsUseEarlierResults) {
  client::Batch batch;
  const client::Pending image = batch.Gather("a * 10", {{"a", Counting(4)}});
  const client::Pending patches = batch.Im2col(image.Reshape({1, 1, -1}), {.kernel = {3}});
  batch.Fetch(patches);
  batch.Keep(batch.Gather("p + 1", {{"p", patches}}));

  const std::vector<client::Result> results = Must(gpu_.Run(std::move(batch)));

  EXPECT_TRUE(results[image.step].outputs.empty());
  EXPECT_THAT(Elements<int32_t>(results[patches.step]), ElementsAre(0, 10, 10, 20, 20, 30));
  EXPECT_THAT(results[2].kept.at(0).shape(), ElementsAre(1, 3, 2));
}

TEST_F(ClientTest, AFailedStepIsNamedAndNothingIsKept) {
  client::Batch batch;
  batch.Keep(batch.Gather("a + 1", {{"a", Counting(4)}}));
  batch.Fetch(batch.Gather("a[i]", {{"a", Counting(4)}, {"i", Array::Of<int32_t>({9})}}));
  EXPECT_THAT(gpu_.Run(std::move(batch)), FailsWith(StatusCode::kOutOfRange, "step 1"));

  client::Batch other;
  other.Fetch({.step = 3});
  EXPECT_THAT(gpu_.Run(std::move(other)), IsInvalid("step 3"));
}

TEST_F(ClientTest, Col2imAddsOverlaps) {
  const Array patches = Array::Of<float>({1, 1, 1, 1}, {1, 2, 2});
  EXPECT_THAT(Elements<float>(gpu_.Col2im(patches, {3}, {.kernel = {2}})), ElementsAre(1, 2, 1));
}

TEST_F(ClientTest, AStoredMatrixSolvesAndMultiplies) {
  const client::StoredOperator a = Must(
      gpu_.Put(client::SparseMatrix{2, Array::Of<int32_t>({0, 2, 3}), Array::Of<int32_t>({0, 1, 1}),
                                    Array::Of<double>({2, 1, 2})}));
  const Array b = Array::Of<double>({3, 2});

  EXPECT_THAT(Elements<double>(
                  gpu_.Solve(a, b, {.sweeps = 1, .ordering = v1::SolveRequest::ORDERING_NATURAL})),
              ElementsAre(1.5, 1));
  EXPECT_THAT(Elements<double>(gpu_.Apply(a, b)), ElementsAre(8, 4));
}

TEST_F(ClientTest, BoundaryValuesReplaceAStoredGridsOwn) {
  const client::StoredOperator grid =
      Must(gpu_.Put(client::Grid{.shape = {2, 2},
                                 .boundary = {{client::Periodic(), client::Periodic()},
                                              {client::Robin(1, 0, 4.0), client::Robin(1, 0)}}}));

  const auto u = Elements<double>(gpu_.Solve(grid, 0.0, {.boundary_values = {{}, {{{}, 8.0}}}}));

  EXPECT_THAT(u, Pointwise(DoubleNear(1e-6), {5, 7, 5, 7}));
}

TEST_F(ClientTest, ProgressIsReportedUntilTheCallIsStopped) {
  const std::stop_source source;
  const auto stop = [stopper = source](int64_t iterations, double) mutable {
    if (iterations > 0) stopper.request_stop();
  };
  EXPECT_THAT(gpu_.Solve({.shape = {64, 64}}, 1.0, {.sweeps = int64_t{1} << 60},
                         {.stop = source.get_token(), .progress = stop}),
              FailsWith(StatusCode::kCancelled, ""));
  EXPECT_EQ(Elements<double>(gpu_.Solve({.shape = {2, 2}}, 1.0, {}, {.progress = stop})).size(), 4);
}

}  // namespace
}  // namespace headrace::testing
