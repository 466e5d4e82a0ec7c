#include "client/cpp/internal/transport.h"

#include <grpcpp/create_channel.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/synchronization/notification.h"
#include "kernels/core/status.h"
#include "wire/address.h"
#include "wire/byte_buffer.h"
#include "wire/polling.h"
#include "wire/pushback.h"

namespace headrace::client {
namespace {

constexpr absl::Duration kLongestRetrying = absl::Minutes(1);
constexpr absl::Duration kRedialPause = absl::Milliseconds(50);
constexpr absl::Duration kPollTime = absl::Microseconds(300);

// Each call goes to the next replica that is connected and whose health service says SERVING.
constexpr const char* kByTurns =
    R"({"loadBalancingConfig":[{"round_robin":{}}],"healthCheckConfig":{"serviceName":""}})";

absl::StatusOr<std::string> ReadIfNamed(const std::string& path) {
  if (path.empty()) return "";
  std::ifstream file(path);
  std::string text;
  if (!std::getline(file, text, '\0')) return Invalid("cannot read ", path);
  return text;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const Addresses& addresses, const ConnectOptions& options) {
  RETURN_IF_ERROR(addresses.status());
  if (options.connections < 1) {
    return Invalid("connections is ", options.connections, "; expected at least 1");
  }
  if (!std::ranges::all_of(options.token, absl::ascii_isprint)) {
    return Invalid("token holds more than printable ASCII");
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return Invalid("tls_cert and tls_key go together; only one was given");
  }
  if (!options.tls && options.tls_ca.empty() && options.tls_cert.empty()) {
    for (const std::string& address : addresses.given()) {
      if (options.token.empty() || wire::IsLoopback(address)) continue;
      return Invalid("the token would go to ", address, " unencrypted; turn TLS on");
    }
    return grpc::InsecureChannelCredentials();
  }
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadIfNamed(options.tls_ca));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadIfNamed(options.tls_cert));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadIfNamed(options.tls_key));
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments ChannelArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // Otherwise all channels share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Notice a server that has vanished in the middle of a long call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Find a restarted server soon. The "minimum" is how long one try at connecting may take.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 4'000);
  return arguments;
}

}  // namespace

Transport::Transport(const std::string& address, ConnectOptions options)
    : address_(address),
      options_(std::move(options)),
      addresses_(address),
      credentials_(Credentials(addresses_, options_)),
      connections_(options_.connections) {}

std::shared_ptr<const Target> Transport::Open(const std::vector<std::string>& addresses) const {
  const bool as_given = addresses.size() == 1 && addresses == addresses_.given();
  grpc::ChannelArguments arguments = ChannelArguments();
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, as_given && !wire::IsLoopback(addresses[0]) ? 1 : 0);
  // What the certificate must name.
  if (!as_given) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, addresses_.given()[0]);
  if (addresses.size() > 1) arguments.SetServiceConfigJSON(kByTurns);
  auto target = std::make_shared<Target>(Target{addresses, {}, options_});
  for (int i = 0; i < (addresses.size() > 1 ? 1 : options_.connections); ++i) {
    target->channels.push_back(
        grpc::CreateCustomChannel(GrpcTarget(addresses), *credentials_, arguments));
  }
  return target;
}

std::shared_ptr<const Target> Transport::TargetFor(Route route) const {
  const Addresses::List addresses = addresses_.Current();
  const absl::MutexLock lock(&mutex_);
  if (route == Route::kAny && addresses->size() > 1) {
    if (all_ == nullptr || all_->addresses != *addresses) all_ = Open(*addresses);
    return all_;
  }
  if (home_ == nullptr) home_ = Open({(*addresses)[std::random_device()() % addresses->size()]});
  return home_;
}

// New channels to the same server are worth a try too. An idle channel does not notice a restart,
// and one that has failed to connect refuses calls until its back-off ends. Also, gRPC 1.51 reads
// errno too long after connect(), and so now and then gives up on a healthy server (grpc#35064).
bool Transport::Redial(const Target& lost, Route route, int losses) const {
  const std::vector<std::string> addresses =
      route == Route::kUsesStored ? lost.addresses : *addresses_.Fresh();
  if (losses > std::ssize(addresses)) return false;
  const absl::MutexLock lock(&mutex_);
  if (&lost == home_.get()) {
    const auto old = std::ranges::find(addresses, lost.addresses[0]);
    const size_t after =
        old == addresses.end() ? std::random_device()() : old - addresses.begin() + 1;
    home_ = Open({addresses[after % addresses.size()]});
  }
  return true;
}

absl::Status Transport::Explained(const absl::Status& status, const Target& target,
                                  Route route) const {
  if (!absl::IsUnavailable(status)) return status;
  const std::string who =
      route == Route::kUsesStored && has_replicas()
          ? absl::StrCat("the replica that holds this client's data, at ", target.addresses[0], ",")
          : absl::StrCat("the server at ", address_);
  return Within(who + " is unavailable", status);
}

absl::Status Transport::Retry(const Limits& limits, Route route,
                              absl::FunctionRef<absl::Status(const Target&)> attempt) const {
  RETURN_IF_ERROR(credentials_.status());
  absl::Time since = absl::Now();
  absl::Status first_loss;  // It says more than the refused connections that follow.
  for (int losses = 0;;) {
    const std::shared_ptr<const Target> target = TargetFor(route);
    absl::Status status = attempt(*target);
    if (status.ok()) return status;
    absl::Duration pause = wire::Pushback(status);
    // gRPC cancels a call that reaches a server in its last moment.
    if (absl::IsUnavailable(status) ||
        (absl::IsCancelled(status) && !limits.stop.stop_requested())) {
      if (!absl::IsUnavailable(first_loss)) first_loss = status;
      status = first_loss;
      if (Redial(*target, route, ++losses)) {
        pause = kRedialPause * losses;
        since = absl::Now();
      }
    }
    const absl::Time again = absl::Now() + pause;
    if (again >= std::min(limits.deadline, since + kLongestRetrying)) {
      return Explained(status, *target, route);
    }
    absl::Notification stopped;
    const std::stop_callback wake(limits.stop, [&] { stopped.Notify(); });
    if (stopped.WaitForNotificationWithDeadline(again)) return absl::CancelledError("stopped");
  }
}

absl::StatusOr<absl::Cord> Transport::Call(absl::string_view method, const absl::Cord& request,
                                           const Limits& limits, Route route) const {
  absl::StatusOr<absl::Cord> reply;
  RETURN_IF_ERROR(Retry(limits, route, [&](const Target& target) {
    reply = Rpc(target, method, limits).Unary(request);
    return reply.status();
  }));
  return reply;
}

Rpc::Rpc(const Target& target, absl::string_view method, const Limits& limits, int connection)
    : target_(target),
      method_(absl::StrCat("/headrace.v1.Compute/", method)),
      connection_(connection),
      cancel_(limits.stop, [this] { context_.TryCancel(); }) {
  context_.set_deadline(absl::ToChronoTime(limits.deadline));
}

absl::Status Rpc::AddHeaders() {
  const ConnectOptions& options = target_.options;
  if (!options.token.empty()) context_.AddMetadata("authorization", "Bearer " + options.token);
  if (!options.headers) return absl::OkStatus();
  for (const auto& [name, value] : options.headers()) {
    // gRPC would end the process.
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos ||
        !std::ranges::all_of(value, absl::ascii_isprint)) {
      return Invalid("headers gave ", Quoted(name),
                     "; expected a lower-case name with a value in printable ASCII");
    }
    context_.AddMetadata(name, value);
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> Rpc::Unary(const absl::Cord& request) {
  RETURN_IF_ERROR(AddHeaders());
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call =
      Stub().PrepareUnaryCall(&context_, method_, wire::ToByteBuffer(request), &queue_);
  call->StartCall();
  call->Finish(&reply, &status, this);
  if (wire::Completion end; !wire::PollUntil(absl::Now() + kPollTime, queue_, end)) Wait();
  RETURN_IF_ERROR(wire::OutcomeOf(status, context_));
  return wire::TakeCord(reply);
}

absl::Status Rpc::Stream(absl::FunctionRef<std::optional<absl::Cord>()> next,
                         absl::FunctionRef<absl::Status(const absl::Cord&)> take) {
  RETURN_IF_ERROR(AddHeaders());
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
  return taken.ok() ? wire::OutcomeOf(status, context_) : taken;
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

}  // namespace headrace::client
