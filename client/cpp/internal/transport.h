// Calls to a server or its replicas: channels, credentials, deadlines and retries.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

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
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/cpp/internal/addresses.h"
#include "headrace/call_options.h"

namespace headrace::client {

// When all the calls of one operation must end.
struct Limits {
  absl::Time deadline;
  std::stop_token stop;

  static Limits Of(const CallOptions& call) { return {absl::Now() + call.timeout, call.stop}; }
};

// Which replicas can serve a call. All that a client stores is on one: its home.
enum class Route : uint8_t {
  kAny,     // It neither uses nor stores anything.
  kStores,  // The home; but it uses nothing there, so a lost home can be replaced.
  kUsesStored,
};

// The channels to one replica, or to all by turns. Connection 0 carries every call; the others open
// for large transfers.
struct Target {
  std::vector<std::string> addresses;
  std::vector<std::shared_ptr<grpc::Channel>> channels;
  const ConnectOptions& options;
};

// Chooses where each call goes, and tries again where that can help. Thread-safe.
class Transport {
 public:
  Transport(const std::string& address, ConnectOptions options);

  // Repeats `attempt` for up to a minute while the server answers that a retry can help, and when;
  // and after a lost connection, once for each replica that `route` allows.
  absl::Status Retry(const Limits& limits, Route route,
                     absl::FunctionRef<absl::Status(const Target&)> attempt) const;

  // A unary call, with retries.
  absl::StatusOr<absl::Cord> Call(absl::string_view method, const absl::Cord& request,
                                  const Limits& limits, Route route = Route::kUsesStored) const;

  bool has_replicas() const { return addresses_.Current()->size() > 1; }
  int connections() const { return connections_; }
  void UseOneConnection() { connections_ = 1; }

 private:
  std::shared_ptr<const Target> Open(const std::vector<std::string>& addresses) const;
  std::shared_ptr<const Target> TargetFor(Route route) const;

  // Whether another try is due. Replaces the home, if that is what was lost: with the next replica
  // if `route` allows, and else with new channels to the same.
  bool Redial(const Target& lost, Route route, int losses) const;
  absl::Status Explained(const absl::Status& status, const Target& target, Route route) const;

  const std::string address_;
  const ConnectOptions options_;
  const Addresses addresses_;

  // Or what every call fails with, if the address or the options were wrong.
  const absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> credentials_;
  std::atomic<int> connections_;

  mutable absl::Mutex mutex_;
  mutable std::shared_ptr<const Target> home_ ABSL_GUARDED_BY(mutex_);
  mutable std::shared_ptr<const Target> all_ ABSL_GUARDED_BY(mutex_);
};

// One attempt at one call. Each method blocks.
class Rpc {
 public:
  Rpc(const Target& target, absl::string_view method, const Limits& limits, int connection = 0);

  absl::StatusOr<absl::Cord> Unary(const absl::Cord& request);

  // Sends what `next` gives until that is nothing, then passes each reply to `take`. An error from
  // `take` cancels the call.
  absl::Status Stream(absl::FunctionRef<std::optional<absl::Cord>()> next,
                      absl::FunctionRef<absl::Status(const absl::Cord&)> take);

  // The same with one request.
  absl::Status Stream(absl::Cord request, absl::FunctionRef<absl::Status(const absl::Cord&)> take);

 private:
  grpc::GenericStub Stub() const { return grpc::GenericStub(target_.channels[connection_]); }
  absl::Status AddHeaders();
  bool Wait();

  const Target& target_;
  const std::string method_;
  const int connection_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
};

}  // namespace headrace::client
