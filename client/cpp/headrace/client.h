// The C++ client of a Headrace server.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headrace/batch.h"
#include "headrace/call_options.h"
#include "headrace/options.h"

namespace headrace::client {

class Session;

struct Result {
  std::vector<Array> outputs;
  std::vector<StoredTensor> kept;  // In place of `outputs`, if they were to be kept.
  v1::Timing timing;
  std::string device;
  int batch_size = 0;
  v1::SolveReport solve;
};

// Calls block, and fail with the server's status. Large inputs and results travel in chunks by
// themselves, and a refusal that invites retries gets them for up to a minute. Thread-safe; copies
// share the connection, which lasts as long as they or any handle to stored data.
class Client {
 public:
  // Connects on the first call, which also reports mistakes in `options`.
  //
  // Several addresses with commas between, or a name that has several, are replicas. Calls that
  // touch no stored data go to each by turns, and all that the client stores stays on one.
  explicit Client(const std::string& address, const ConnectOptions& options = {});

  absl::StatusOr<Result> Im2col(const Tensor& x, const Im2colOptions& options,
                                const CallOptions& call = {}) const;

  // The adjoint of Im2col, onto images whose spatial shape is `size`.
  absl::StatusOr<Result> Col2im(const Tensor& patches, const std::vector<int64_t>& size,
                                const Im2colOptions& options, const CallOptions& call = {}) const;

  absl::StatusOr<Result> Gather(const std::string& expression, const Arguments& arguments,
                                const GatherOptions& options = {},
                                const CallOptions& call = {}) const;

  absl::StatusOr<Result> Solve(const Operator& a, const Field& b, const SolveOptions& options = {},
                               const CallOptions& call = {}) const;

  // Lets a grid be written in place: Solve({.shape = {64, 64}}, b).
  absl::StatusOr<Result> Solve(const Grid& a, const Field& b, const SolveOptions& options = {},
                               const CallOptions& call = {}) const {
    return Solve(Operator(a), b, options, call);
  }

  absl::StatusOr<Result> Apply(const Operator& a, const Tensor& x,
                               const CallOptions& call = {}) const;

  // One result for each step, at Pending::step. A failed step fails all, and nothing is kept.
  absl::StatusOr<std::vector<Result>> Run(Batch batch, const CallOptions& call = {}) const;

  absl::StatusOr<StoredTensor> Put(const Array& array, const CallOptions& call = {}) const;
  absl::StatusOr<StoredOperator> Put(const Operator& a, const CallOptions& call = {}) const;

  absl::StatusOr<Array> Download(const StoredTensor& tensor, const CallOptions& call = {}) const;

  // `into` must have tensor.size_bytes() bytes.
  absl::Status Download(const StoredTensor& tensor, std::span<std::byte> into,
                        const CallOptions& call = {}) const;

  absl::StatusOr<v1::ServerInfo> Info(const CallOptions& call = {}) const;

 private:
  // Sends a batch of one step by that operation's own method.
  absl::StatusOr<Result> RunAlone(Batch batch, const CallOptions& call) const;

  std::shared_ptr<Session> session_;
};

}  // namespace headrace::client
