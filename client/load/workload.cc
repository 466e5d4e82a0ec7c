#include "client/load/workload.h"

#include <cmath>
#include <random>

#include "kernels/core/status.h"
#include "wire/byte_buffer.h"
#include "wire/codec.h"

namespace headrace::load {
namespace {

constexpr int kRunSteps = 64;
constexpr int kSweeps = 10;
constexpr absl::string_view kService = "/headrace.v1.Compute/";

template <typename T>
void Fill(v1::Tensor& tensor, const std::vector<T>& elements,
          std::initializer_list<int64_t> shape) {
  tensor.set_dtype(std::is_same_v<T, float> ? v1::DTYPE_FLOAT32 : v1::DTYPE_INT32);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  tensor.set_data(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T));
}

std::vector<float> RandomReals(int64_t count, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

int64_t SideOf(int64_t cells) { return std::max<int64_t>(std::llround(std::sqrt(cells)), 1); }

// The cell at (y, x) of a square image, which is 0 outside.
float CellOf(const std::vector<float>& image, int64_t side, int64_t y, int64_t x) {
  return y < 0 || y >= side || x < 0 || x >= side ? 0 : image[y * side + x];
}

void AskForSweeps(v1::SolveRequest& request, int64_t side) {
  request.mutable_a()->mutable_grid()->mutable_shape()->Resize(2, side);
  request.set_sweeps(kSweeps);
}

// What those red-black sweeps make of zeros.
std::vector<float> Swept(const std::vector<float>& b, int64_t side) {
  std::vector<float> u(b.size());
  for (int half = 0; half < 2 * kSweeps; ++half) {
    for (int64_t y = 0; y < side; ++y) {
      for (int64_t x = (y + half) % 2; x < side; x += 2) {
        u[y * side + x] = (b[y * side + x] + CellOf(u, side, y - 1, x) + CellOf(u, side, y + 1, x) +
                           CellOf(u, side, y, x - 1) + CellOf(u, side, y, x + 1)) /
                          4;
      }
    }
  }
  return u;
}

// Each of these fills in a request, and returns its answer.

std::vector<float> Gather(v1::GatherTransformRequest& request, int64_t bytes, std::mt19937& random,
                          bool in_range = true) {
  const int64_t rows = std::max<int64_t>(bytes / 16, 1);
  const std::vector<float> table = RandomReals(2 * rows, random);
  std::vector<int32_t> indices(2 * rows);
  std::vector<float> answer;
  for (int32_t& index : indices) {
    index = static_cast<int32_t>(random() % rows);
    answer.insert(answer.end(), {table[2 * index] * 3 + 0.5F, table[2 * index + 1] * 3 + 0.5F});
  }
  if (!in_range) indices.back() = INT32_MAX;
  request.set_expression("a[i] * 3 + 0.5");
  for (const char* name : {"a", "i"}) request.add_arguments()->set_name(name);
  Fill(*request.mutable_arguments(0)->mutable_tensor(), table, {rows, 2});
  Fill(*request.mutable_arguments(1)->mutable_tensor(), indices, {2 * rows});
  return answer;
}

std::vector<float> Im2col(v1::Im2colRequest& request, int64_t bytes, std::mt19937& random) {
  const int64_t side = SideOf(2 * bytes / 40);  // A pixel is 4 bytes in and 36 out.
  const std::vector<float> image = RandomReals(side * side, random);
  Fill(*request.mutable_x(), image, {1, 1, side, side});
  request.mutable_window()->add_kernel(3);
  request.mutable_window()->set_same_padding(true);
  std::vector<float> answer;
  for (int tap = 0; tap < 9; ++tap) {
    for (int64_t i = 0; i < side * side; ++i) {
      answer.push_back(CellOf(image, side, i / side + tap / 3 - 1, i % side + tap % 3 - 1));
    }
  }
  return answer;
}

std::vector<float> Solve(v1::SolveRequest& request, int64_t bytes, std::mt19937& random) {
  const int64_t side = SideOf(bytes / 4);
  const std::vector<float> b = RandomReals(side * side, random);
  AskForSweeps(request, side);
  Fill(*request.mutable_b()->mutable_array(), b, {side, side});
  return Swept(b, side);
}

// Sweeps a large grid with a constant b, and fetches the start of its first row. Each sweep carries
// a wall's influence two cells, so a small grid has the same corner.
std::vector<float> Heavy(v1::RunRequest& request, int64_t bytes, std::mt19937& random) {
  constexpr int64_t kFetched = 8;
  constexpr int64_t kSmallSide = kFetched + 2 * kSweeps;
  const float b = RandomReals(1, random)[0];
  v1::SolveRequest& solve = *request.add_steps()->mutable_solve();
  AskForSweeps(solve, std::max(SideOf(bytes / 8), kSmallSide));
  solve.mutable_b()->set_constant(b);

  v1::Step& step = *request.add_steps();
  step.set_fetch(true);
  v1::GatherTransformRequest& corner = *step.mutable_gather_transform();
  corner.set_expression(absl::StrCat("float32(x[0, :", kFetched, "])"));
  corner.add_arguments()->set_name("x");
  corner.mutable_arguments(0)->mutable_tensor()->mutable_result()->set_step(0);

  std::vector<float> answer = Swept(std::vector(kSmallSide * kSmallSide, b), kSmallSide);
  answer.resize(kFetched);
  return answer;
}

Request Sealed(Request request, absl::string_view method,
               const google::protobuf::Message& message) {
  request.method = absl::StrCat(kService, method);
  request.message = wire::ToByteBuffer(absl::Cord(message.SerializeAsString()));
  return request;
}

bool Matches(absl::Cord bytes, const std::vector<float>& expected, float tolerance) {
  const absl::string_view exact(reinterpret_cast<const char*>(expected.data()),
                                expected.size() * 4);
  if (tolerance == 0 || bytes.size() != exact.size()) return bytes == exact;
  std::vector<float> got(expected.size());
  std::ranges::copy(bytes.Flatten(), reinterpret_cast<char*>(got.data()));
  return std::ranges::equal(got, expected,
                            [=](float a, float b) { return std::abs(a - b) <= tolerance; });
}

}  // namespace

absl::StatusOr<Request> MakeRequest(absl::string_view kind, int64_t bytes, unsigned seed) {
  std::mt19937 random(seed);
  Request request;
  if (kind == "gather" || kind == "invalid") {
    v1::GatherTransformRequest message;
    request.expected = {Gather(message, bytes, random, kind == "gather")};
    if (kind == "invalid") request.expected_code = absl::StatusCode::kOutOfRange;
    return Sealed(std::move(request), "GatherTransform", message);
  }
  if (kind == "im2col") {
    v1::Im2colRequest message;
    request.expected = {Im2col(message, bytes, random)};
    return Sealed(std::move(request), "Im2col", message);
  }
  if (kind == "solve" || kind == "cancelled") {
    v1::SolveRequest message;
    request.expected = {Solve(message, bytes, random)};
    request.tolerance = 1e-4F;
    if (kind == "cancelled") {
      message.set_sweeps(INT64_MAX);
      request.timeout = absl::Milliseconds(10);
      request.expected_code = absl::StatusCode::kDeadlineExceeded;
    }
    return Sealed(std::move(request), "Solve", message);
  }
  if (kind == "heavy") {
    v1::RunRequest message;
    request.expected = {{}, Heavy(message, bytes, random)};
    request.tolerance = 1e-4F;
    return Sealed(std::move(request), "Run", message);
  }
  if (kind == "run") {
    v1::RunRequest message;
    for (int i = 0; i < kRunSteps; ++i) {
      v1::Step& step = *message.add_steps();
      step.set_fetch(true);
      request.expected.push_back(Gather(*step.mutable_gather_transform(), bytes, random));
    }
    return Sealed(std::move(request), "Run", message);
  }
  return Invalid("unknown kind of call ", Quoted(kind), "; there are ", kKinds);
}

absl::StatusOr<v1::Result> CheckReply(const Request& request, grpc::ByteBuffer& reply) {
  v1::RunResponse response;
  wire::Payloads payloads;
  google::protobuf::Message* message = &response;
  if (request.expected.size() == 1) message = response.add_results();
  RETURN_IF_ERROR(wire::Decode(wire::TakeCord(reply), *message, payloads));
  const auto is_right = [&](const v1::Result& result, const std::vector<float>& expected) {
    if (expected.empty()) return result.outputs().empty();
    return result.outputs_size() == 1 &&
           Matches(payloads.Get(result.outputs(0).data()), expected, request.tolerance);
  };
  if (!std::ranges::equal(response.results(), request.expected, is_right)) {
    return absl::DataLossError("wrong answer");
  }
  return std::move(*response.mutable_results(0));
}

}  // namespace headrace::load
