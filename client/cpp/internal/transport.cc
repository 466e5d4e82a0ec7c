#include "client/cpp/internal/transport.h"

#include <grpcpp/create_channel.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/synchronization/notification.h"
#include "kernels/core/status.h"
#include "wire/address.h"
#include "wire/byte_buffer.h"

namespace headrace::client {
namespace {

constexpr absl::Duration kLongestRetrying = absl::Minutes(1);
constexpr const char* kPushback = "grpc-retry-pushback-ms";

absl::StatusOr<std::string> ReadIfNamed(const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  std::string text;
  if (!std::getline(file, text, '\0')) return Invalid("cannot read ", path);
  return text;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const std::string& address, const ConnectOptions& options) {
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return Invalid("token holds more than printable ASCII");
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Invalid("tls_cert and tls_key go together; only one was given");
  }
  if (!options.tls && options.tls_ca.empty() && options.tls_cert.empty()) {
    if (options.token.empty() || wire::IsLoopback(address))
      return grpc::InsecureChannelCredentials();
    return Invalid("the token would go to ", address, " unencrypted; turn TLS on");
  }
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadIfNamed(options.tls_ca));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadIfNamed(options.tls_cert));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadIfNamed(options.tls_key));
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments ChannelArguments(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Otherwise all channels share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, wire::IsLoopback(address) ? 0 : 1);
  // Notice a server that has vanished in the middle of a long call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Find a restarted server soon. The "minimum" is how long one try at connecting may take.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 4'000);
  return arguments;
}

// How long the server asks us to wait; for ever if it invites no retry.
absl::Duration Pushback(const absl::Status& status) {
  const auto text = status.GetPayload(kPushback);
  uint32_t milliseconds = 0;
  return text.has_value() && absl::SimpleAtoi(std::string(*text), &milliseconds)
             ? absl::Milliseconds(std::max(milliseconds, 1U))
             : absl::InfiniteDuration();
}

}  // namespace

Transport::Transport(const std::string& address, const ConnectOptions& options)
    : address_(address), token_(options.token) {
  const auto credentials = Credentials(address, options);
  configuration_ = credentials.status();
  if (options.connections < 1) {
    configuration_ = Invalid("connections is ", options.connections, "; expected at least 1");
  }
  if (!configuration_.ok()) return;
  connections_ = options.connections;
  for (int i = 0; i < options.connections; ++i) {
    channels_.push_back(
        grpc::CreateCustomChannel(address, *credentials, ChannelArguments(address)));
  }
}

absl::StatusOr<absl::Cord> Transport::Call(absl::string_view method, const absl::Cord& request,
                                           const Limits& limits) const {
  absl::StatusOr<absl::Cord> reply;
  RETURN_IF_ERROR(Retry(limits, [&] {
    reply = Rpc(*this, method, limits).Unary(request);
    return reply.status();
  }));
  return reply;
}

Rpc::Rpc(const Transport& transport, absl::string_view method, const Limits& limits, int connection)
    : transport_(transport),
      method_(absl::StrCat("/headrace.v1.Compute/", method)),
      connection_(connection),
      cancel_(limits.stop, [this] { context_.TryCancel(); }) {
  context_.set_deadline(absl::ToChronoTime(limits.deadline));
  if (!transport.token_.empty())
    context_.AddMetadata("authorization", "Bearer " + transport.token_);
}

absl::StatusOr<absl::Cord> Rpc::Unary(const absl::Cord& request) {
  RETURN_IF_ERROR(transport_.configuration_);
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call =
      Stub().PrepareUnaryCall(&context_, method_, wire::ToByteBuffer(request), &queue_);
  call->StartCall();
  call->Finish(&reply, &status, this);
  Wait();
  RETURN_IF_ERROR(Outcome(status));
  return wire::TakeCord(reply);
}

absl::Status Rpc::Stream(absl::FunctionRef<std::optional<absl::Cord>()> next,
                         absl::FunctionRef<absl::Status(const absl::Cord&)> take) {
  RETURN_IF_ERROR(transport_.configuration_);
  const auto call = Stub().PrepareCall(&context_, method_, &queue_);
  call->StartCall(this);
  bool open = Wait();
  while (open) {
    const std::optional<absl::Cord> request = next();
    if (request.has_value()) {
      call->Write(wire::ToByteBuffer(*request), this);
    } else {
      call->WritesDone(this);
    }
    open = Wait() && request.has_value();
  }
  absl::Status taken;
  while (taken.ok()) {
    grpc::ByteBuffer reply;
    call->Read(&reply, this);
    if (!Wait()) break;
    taken = take(wire::TakeCord(reply));
  }
  if (!taken.ok()) context_.TryCancel();
  grpc::Status status;
  call->Finish(&status, this);
  Wait();
  return taken.ok() ? Outcome(status) : taken;
}

absl::Status Rpc::Stream(absl::Cord request,
                         absl::FunctionRef<absl::Status(const absl::Cord&)> take) {
  std::optional<absl::Cord> unsent = std::move(request);
  return Stream([&] { return std::exchange(unsent, std::nullopt); }, take);
}

bool Rpc::Wait() {
  void* tag = nullptr;
  bool ok = false;
  return queue_.Next(&tag, &ok) && ok;
}

absl::Status Rpc::Outcome(const grpc::Status& status) const {
  absl::Status outcome = wire::FromGrpcStatus(status);
  if (outcome.ok()) return outcome;
  if (absl::IsUnavailable(outcome)) {
    outcome =
        Within(absl::StrCat("the server at ", transport_.address_, " is unavailable"), outcome);
  }
  const auto& trailers = context_.GetServerTrailingMetadata();
  if (const auto found = trailers.find(kPushback); found != trailers.end()) {
    outcome.SetPayload(kPushback,
                       absl::Cord(std::string(found->second.begin(), found->second.end())));
  }
  return outcome;
}

absl::Status Retry(const Limits& limits, absl::FunctionRef<absl::Status()> attempt) {
  const absl::Time last = std::min(limits.deadline, absl::Now() + kLongestRetrying);
  while (true) {
    absl::Status status = attempt();
    if (status.ok()) return status;
    const absl::Time again = absl::Now() + Pushback(status);
    if (again >= last) return status;
    absl::Notification stopped;
    const std::stop_callback wake(limits.stop, [&] { stopped.Notify(); });
    if (stopped.WaitForNotificationWithDeadline(again)) return absl::CancelledError("stopped");
  }
}

}  // namespace headrace::client
