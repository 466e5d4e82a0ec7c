#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "absl/synchronization/notification.h"
#include "headrace/v1/service.grpc.pb.h"
#include "server/rpc/server_call.h"

namespace headrace {
namespace {

// How many calls of each method a queue can take in before its thread comes round.
constexpr int kAwaitedCalls = 8;

// Compute, with every message left as bytes.
class RawService : public v1::Compute::Service {
 public:
  explicit RawService(size_t methods) {
    for (size_t i = 0; i < methods; ++i) MarkMethodRaw(static_cast<int>(i));
  }

  using Service::RequestAsyncBidiStreaming;
  using Service::RequestAsyncUnary;
};

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Otherwise a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 1024);
  // Clients may ping through a long solve. The server pings too, to find those that have vanished.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Decompression heeds no limit on size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
}

class QueueServer : public RpcServer {
 public:
  absl::Status Listen(const std::string& address, Services& services) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    Configure(builder);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(&service_);
    const unsigned threads = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 16U);
    for (unsigned i = 0; i < threads; ++i) queues_.push_back(builder.AddCompletionQueue());
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot listen on ", address,
                       ": the port is in use, or the address is not this machine's"));
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::Compute::service_full_name(), true);
    for (const auto& queue : queues_) Serve(*queue, services);
    return absl::OkStatus();
  }

  int port() const override { return port_; }

  void Drain(absl::Duration grace) override {
    server_->GetHealthCheckService()->Shutdown();
    server_->Shutdown(absl::ToChronoTime(absl::Now() + grace));
    // A queue may be shut down only when no call can still start an operation on it.
    life_.reset();
    all_calls_gone_.WaitForNotification();
    for (const auto& queue : queues_) queue->Shutdown();
    threads_.clear();
  }

 private:
  void Serve(grpc::ServerCompletionQueue& queue, Services& services) {
    for (int index = 0; index < std::ssize(methods_); ++index) {
      const auto request = [this, index, &queue](grpc::ServerContext& context,
                                                 grpc::ByteBuffer& buffer, RawStream& stream,
                                                 Event& arrived) {
        if (methods_[index].streams_requests) {
          service_.RequestAsyncBidiStreaming(index, &context, &stream, &queue, &queue, &arrived);
        } else {
          service_.RequestAsyncUnary(index, &context, &buffer, &stream, &queue, &queue, &arrived);
        }
      };
      endpoints_.push_back({methods_[index], services, request, life_});
      for (int i = 0; i < kAwaitedCalls; ++i) AwaitCall(endpoints_.back());
    }
    threads_.emplace_back([&queue] {
      void* event = nullptr;
      bool ok = false;
      while (queue.Next(&event, &ok)) static_cast<Event*>(event)->Complete(ok);
    });
  }

  const std::vector<RpcMethod> methods_ = ComputeMethods();
  RawService service_{methods_.size()};
  int port_ = 0;
  absl::Notification all_calls_gone_;
  std::shared_ptr<void> life_{this, [this](void*) { all_calls_gone_.Notify(); }};
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::deque<Endpoint> endpoints_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                            Services& services) {
  auto server = std::make_unique<QueueServer>();
  RETURN_IF_ERROR(server->Listen(address, services));
  return server;
}

}  // namespace headrace
