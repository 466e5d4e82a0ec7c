#include "server/rpc/server.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "absl/synchronization/notification.h"
#include "headrace/v1/service.grpc.pb.h"
#include "server/rpc/access.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/listener.h"
#include "server/rpc/server_call.h"
#include "server/rpc/standard_services.h"

namespace headrace {
namespace {

// How many calls of each method a queue can take in before its thread comes round.
constexpr int kAwaitedCalls = 32;

constexpr int kMaxStreams = 1024;  // On one connection.

// How long answers have to leave a server that stops.
constexpr absl::Duration kLastAnswersTime = absl::Milliseconds(500);

// Compute, with every message left as bytes. Each method is served as a stream, which on the wire
// is no different, so that a call is seen before its request is buffered.
class RawService : public v1::Compute::Service {
 public:
  explicit RawService(size_t methods) {
    for (int i = 0; std::cmp_less(i, methods); ++i) {
      MarkMethodStreamed(i, nullptr);
      MarkMethodRaw(i);
    }
  }

  using Service::RequestAsyncBidiStreaming;
};

void Configure(grpc::ServerBuilder& builder, int64_t host_memory_bytes) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxStreams);
  // Left to tune itself, flow control lets every waiting request send megabytes. So a stream may
  // send 64 KiB unasked, and 1 MiB each round trip while it is being read.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  // Past this gRPC cancels streams at random, so it is a backstop above our own admission.
  grpc::ResourceQuota quota;
  quota.Resize(host_memory_bytes + 4 * kMaxMessageBytes);
  builder.SetResourceQuota(quota);
  // A connection's place is given up if it never speaks, or long goes without a call.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 600'000);
  // Clients may ping through a long solve. The server pings too, to find those that have vanished.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Decompression heeds no limit on size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
}

// What belongs to one serving thread.
struct Queue {
  std::unique_ptr<grpc::ServerCompletionQueue> events;
  CallList calls;
  std::shared_ptr<void> life;
};

class QueueServer : public RpcServer {
 public:
  QueueServer(Access access, Services& services)
      : access_(std::move(access)), services_(services) {}

  absl::Status Listen(const Options& options) {
    ASSIGN_OR_RETURN(listener_, Listener::Bind(options.address, options.max_connections));
    services_.limits.emplace_back("connections", listener_->max_connections());
    services_.limits.emplace_back("connection_calls", kMaxStreams);
    services_.limits.emplace_back("stall_seconds", WholeSeconds(options.stall));

    grpc::ServerBuilder builder;
    Configure(builder, services_.residency.host().limit_bytes());
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        access_.credentials());
    builder.RegisterService(&service_);
    builder.RegisterCallbackGenericService(&standard_services_);
    queues_.resize(std::clamp(std::thread::hardware_concurrency() / 2, 2U, 16U));
    for (Queue& queue : queues_) queue.events = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return absl::InternalError("gRPC did not start; its log says why");
    for (Queue& queue : queues_) Serve(queue, options.slow_call);
    const auto take = [this](int listening, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters accepted = {
          listening, connection};
      acceptor_->HandleNewConnection(&accepted);
    };
    listener_->Start(options.stall, take,
                     [this] { services_.metrics.CountRefusal(Refusal::kConnections); });
    return absl::OkStatus();
  }

  int port() const override { return listener_->port(); }

  int64_t calls() const override {
    int64_t count = 0;
    for (const Queue& queue : queues_) count += queue.calls.size();
    return count;
  }

  void DropStalledSince(absl::Time time) override {
    for (const Queue& queue : queues_) queue.calls.DropStalledSince(time);
  }

  void GoUnready() override { standard_services_.health().GoUnready(); }
  void RefuseNewWork() override { draining_ = true; }

  void Stop() override {
    listener_->Stop();
    absl::Notification shut_down;
    const std::jthread impatient([&] {
      if (!shut_down.WaitForNotificationWithTimeout(2 * kLastAnswersTime)) listener_->HangUp();
    });
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kLastAnswersTime));
    // A queue may be shut down only when no call can still start an operation on it.
    life_.reset();
    for (Queue& queue : queues_) queue.life.reset();
    all_calls_gone_.WaitForNotification();
    shut_down.Notify();
    for (const Queue& queue : queues_) queue.events->Shutdown();
    threads_.clear();
  }

 private:
  absl::StatusOr<Caller> Accept(const RpcMethod& method, const grpc::ServerContext& context) const {
    absl::StatusOr<Caller> caller = access_.Identify(context);
    if (!caller.ok() || !draining_ || !method.starts_work) return caller;
    return absl::UnavailableError(
        "the server is draining and takes no new work; try another, or later");
  }

  Intake& IntakeOf(const RpcMethod& method) {
    if (method.starts_work) return work_;
    return method.label == "download" ? downloads_ : housekeeping_;
  }

  void Serve(Queue& queue, absl::Duration slow_call) {
    // The calls of each queue count themselves apart, so that the threads share no counter.
    queue.life = std::make_shared<std::shared_ptr<void>>(life_);
    for (int index = 0; index < std::ssize(methods_); ++index) {
      const auto request = [this, index, events = queue.events.get()](
                               grpc::ServerContext& context, RawStream& stream, Event& arrived) {
        service_.RequestAsyncBidiStreaming(index, &context, &stream, events, events, &arrived);
      };
      const RpcMethod& method = methods_[index];
      endpoints_.push_back({method, services_, queue.calls, IntakeOf(method),
                            std::bind_front(&QueueServer::Accept, this, std::cref(method)), request,
                            queue.life, slow_call});
      for (int i = 0; i < kAwaitedCalls; ++i) AwaitCall(endpoints_.back());
    }
    threads_.emplace_back([&queue] { HandleEvents(*queue.events, queue.calls); });
  }

  Intake work_{4};
  Intake downloads_{16};
  Intake housekeeping_{4};
  const Access access_;
  Services& services_;
  const std::vector<RpcMethod> methods_ = ComputeMethods();
  RawService service_{methods_.size()};
  StandardServices standard_services_{access_};
  std::atomic<bool> draining_ = false;
  absl::Notification all_calls_gone_;
  std::shared_ptr<void> life_{this, [this](void*) { all_calls_gone_.Notify(); }};
  std::deque<Queue> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<Listener> listener_;
  std::deque<Endpoint> endpoints_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Options& options,
                                                            Services& services) {
  ASSIGN_OR_RETURN(Access access, Access::Load(options.access));
  auto server = std::make_unique<QueueServer>(std::move(access), services);
  RETURN_IF_ERROR(server->Listen(options));
  return server;
}

}  // namespace headrace
