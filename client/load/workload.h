// Requests whose answers are known.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "headrace/v1/service.pb.h"

namespace headrace::load {

struct Request {
  std::string method;  // As gRPC spells it.
  grpc::ByteBuffer message;

  absl::StatusCode expected_code = absl::StatusCode::kOk;
  std::vector<std::vector<float>> expected;  // For each step, its output, if that is fetched.
  float tolerance = 0;

  absl::Duration timeout = absl::InfiniteDuration();
};

// The kinds of call that MakeRequest knows, for --help.
inline constexpr const char* kKinds =
    "gather, im2col, solve (ten sweeps), run (64 gathers in one call), heavy (ten sweeps on a grid "
    "of --bytes that stays on the server), invalid (a bad index) and cancelled (a solve that "
    "outlasts its deadline)";

// Each step carries about `bytes` each way. Requests with different seeds have different answers.
absl::StatusOr<Request> MakeRequest(absl::string_view kind, int64_t bytes, unsigned seed);

// The first step's result, without its data, if `reply` is the right answer to `request`.
absl::StatusOr<v1::Result> CheckReply(const Request& request, grpc::ByteBuffer& reply);

}  // namespace headrace::load
