// The C++ client of a Headrace server.
#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "headrace/options.h"

namespace grpc {
class Channel;
}

namespace headrace::client {

struct Result {
  std::vector<Array> outputs;
  v1::Timing timing;
  std::string device;
  int batch_size = 0;
  v1::SolveReport solve;
};

struct CallOptions {
  absl::Duration timeout = absl::InfiniteDuration();
};

// Calls block, and fail with the server's status. Thread-safe.
class Client {
 public:
  // Connects on the first call.
  explicit Client(const std::string& address);

  absl::StatusOr<Result> Im2col(const Array& x, const Im2colOptions& options,
                                const CallOptions& call = {}) const;

  absl::StatusOr<Result> Gather(const std::string& expression, const Arguments& arguments,
                                const GatherOptions& options = {},
                                const CallOptions& call = {}) const;

  absl::StatusOr<Result> Solve(const Grid& a, const Field& b, const SolveOptions& options = {},
                               const CallOptions& call = {}) const;

  absl::StatusOr<v1::ServerInfo> Info(const CallOptions& call = {}) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace headrace::client
