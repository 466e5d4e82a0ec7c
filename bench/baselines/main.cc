// headrace-baseline KIND: the servers that Headrace's serving path is measured against. They
// answer any unary method of Compute on a free loopback port, with as many bytes as they were sent.
//
//   echo   sends the request back from completion queues: what gRPC alone costs.
//   tuned  is the echo without the lock-order check of Debian's Abseil, which Headrace turns off.
//   plain  is what one would write first: the synchronous API, and cudaMalloc and cudaMemcpy for
//          each call.
#include <cuda_runtime_api.h>
#include <grpcpp/grpcpp.h>

#include <thread>

#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "headrace/v1/service.grpc.pb.h"

namespace headrace {
namespace {

class PlainService : public v1::Compute::Service {
  grpc::Status GatherTransform(grpc::ServerContext* /*context*/,
                               const v1::GatherTransformRequest* request,
                               v1::Result* result) override {
    size_t bytes = 0;
    for (const auto& argument : request->arguments()) bytes += argument.tensor().data().size();
    void* in = nullptr;
    void* out = nullptr;
    if (cudaMalloc(&in, bytes) != cudaSuccess || cudaMalloc(&out, bytes) != cudaSuccess) {
      return {grpc::INTERNAL, "cudaMalloc failed"};
    }
    char* next = static_cast<char*>(in);
    for (const auto& argument : request->arguments()) {
      const std::string& data = argument.tensor().data();
      cudaMemcpy(std::exchange(next, next + data.size()), data.data(), data.size(),
                 cudaMemcpyHostToDevice);
    }
    cudaMemsetAsync(out, 1, bytes);  // The cheapest kernel there is.
    std::string& data = *result->add_outputs()->mutable_data();
    data.resize(bytes);
    cudaMemcpy(data.data(), out, bytes, cudaMemcpyDeviceToHost);
    cudaFree(in);
    cudaFree(out);
    return grpc::Status::OK;
  }
};

class EchoService : public v1::Compute::Service {
 public:
  EchoService() {
    for (int i = 0; i < methods_.method_count(); ++i) MarkMethodRaw(i);
  }

  void Serve(grpc::ServerCompletionQueue& queue) {
    for (int i = 0; i < 128 * methods_.method_count(); ++i) {
      if (!methods_.method(i / 128)->client_streaming()) Await(i / 128, queue);
    }
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok)) {
      std::unique_ptr<Call> call(static_cast<Call*>(tag));
      if (!ok || std::exchange(call->answered, true)) continue;
      Await(call->method, queue);
      Call* const answering = call.release();
      answering->writer.Finish(answering->bytes, grpc::Status::OK, answering);
    }
  }

 private:
  struct Call {
    int method;
    bool answered = false;
    grpc::ServerContext context;
    grpc::ByteBuffer bytes;
    grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  };

  void Await(int method, grpc::ServerCompletionQueue& queue) {
    auto* call = new Call{method};
    RequestAsyncUnary(method, &call->context, &call->bytes, &call->writer, &queue, &queue, call);
  }

  const google::protobuf::ServiceDescriptor& methods_ = *v1::Step::descriptor()->file()->service(0);
};

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  const std::string kind = argc == 2 ? argv[1] : "";
  if (kind != "echo" && kind != "tuned" && kind != "plain") {
    absl::FPrintF(stderr, "usage: headrace-baseline echo|tuned|plain\n");
    return 2;
  }
  if (kind == "tuned") absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  headrace::EchoService echo;
  headrace::PlainService plain;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterService(kind != "plain" ? static_cast<grpc::Service*>(&echo) : &plain);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(
      kind != "plain" ? std::max(std::thread::hardware_concurrency() / 2, 2U) : 0);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  std::vector<std::jthread> threads;
  threads.reserve(queues.size());
  for (auto& queue : queues) threads.emplace_back([&] { echo.Serve(*queue); });
  absl::FPrintF(stderr, "serving gRPC on 127.0.0.1:%d\n", port);
  server->Wait();
}
