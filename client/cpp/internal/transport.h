// Calls to one server: channels, credentials, deadlines and retries.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "headrace/call_options.h"

namespace headrace::client {

// When all the calls of one operation must end.
struct Limits {
  absl::Time deadline;
  std::stop_token stop;

  static Limits Of(const CallOptions& call) { return {absl::Now() + call.timeout, call.stop}; }
};

// Thread-safe. Connection 0 carries every call; the others open for large transfers.
class Transport {
 public:
  Transport(const std::string& address, const ConnectOptions& options);

  // A unary call, with retries.
  absl::StatusOr<absl::Cord> Call(absl::string_view method, const absl::Cord& request,
                                  const Limits& limits) const;

  int connections() const { return connections_; }
  void UseOneConnection() { connections_ = 1; }

 private:
  friend class Rpc;

  const std::string address_;
  const std::string token_;
  absl::Status configuration_;  // What every call fails with, if the options were wrong.
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::atomic<int> connections_ = 1;
};

// One attempt at one call. Each method blocks.
class Rpc {
 public:
  Rpc(const Transport& transport, absl::string_view method, const Limits& limits,
      int connection = 0);

  absl::StatusOr<absl::Cord> Unary(const absl::Cord& request);

  // Sends what `next` gives until that is nothing, then passes each reply to `take`. An error from
  // `take` cancels the call.
  absl::Status Stream(absl::FunctionRef<std::optional<absl::Cord>()> next,
                      absl::FunctionRef<absl::Status(const absl::Cord&)> take);

  // The same with one request.
  absl::Status Stream(absl::Cord request, absl::FunctionRef<absl::Status(const absl::Cord&)> take);

 private:
  grpc::GenericStub Stub() const { return grpc::GenericStub(transport_.channels_[connection_]); }
  bool Wait();
  absl::Status Outcome(const grpc::Status& status) const;

  const Transport& transport_;
  const std::string method_;
  const int connection_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
};

// Repeats `attempt` for up to a minute while the server answers that a retry can help, and when.
absl::Status Retry(const Limits& limits, absl::FunctionRef<absl::Status()> attempt);

}  // namespace headrace::client
