#include "headrace/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "absl/time/clock.h"
#include "kernels/core/status.h"
#include "wire/byte_buffer.h"
#include "wire/codec.h"

namespace headrace::client {
namespace {

using google::protobuf::Message;

void Encode(const Array& array, v1::Tensor& tensor, wire::Payloads& payloads) {
  tensor.set_dtype(array.dtype);
  tensor.mutable_shape()->Assign(array.shape.begin(), array.shape.end());
  tensor.set_data(payloads.Add(array.bytes));
}

void Encode(const Number& number, v1::Number& encoded) {
  if (const auto* integer = std::get_if<int64_t>(&number)) encoded.set_integer(*integer);
  if (const auto* real = std::get_if<double>(&number)) encoded.set_real(*real);
  if (const auto* boolean = std::get_if<bool>(&number)) encoded.set_boolean(*boolean);
}

void Encode(const Field& field, v1::Field& encoded, wire::Payloads& payloads) {
  if (const auto* constant = std::get_if<double>(&field)) return encoded.set_constant(*constant);
  Encode(std::get<Array>(field), *encoded.mutable_array(), payloads);
}

void Encode(const Wall& wall, v1::Wall& encoded, wire::Payloads& payloads) {
  encoded.set_kind(wall.kind);
  Encode(wall.value, *encoded.mutable_value(), payloads);
}

// `payloads` go with the request, and are replaced by the reply's.
absl::Status Exchange(const std::shared_ptr<grpc::Channel>& channel, absl::string_view method,
                      const CallOptions& call, const Message& request, Message& reply,
                      wire::Payloads& payloads) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + call.timeout));
  grpc::CompletionQueue queue;
  grpc::ByteBuffer received;
  grpc::Status status;
  const auto reader = grpc::GenericStub(channel).PrepareUnaryCall(
      &context, absl::StrCat("/headrace.v1.Compute/", method),
      wire::ToByteBuffer(wire::Encode(request, payloads)), &queue);
  reader->StartCall();
  reader->Finish(&received, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  RETURN_IF_ERROR(wire::FromGrpcStatus(status));
  payloads = {};
  return wire::Decode(wire::TakeCord(received), reply, payloads);
}

absl::StatusOr<Result> Compute(const std::shared_ptr<grpc::Channel>& channel,
                               absl::string_view method, const CallOptions& call,
                               const Message& request, wire::Payloads& payloads) {
  v1::Result reply;
  RETURN_IF_ERROR(Exchange(channel, method, call, request, reply, payloads));
  Result result = {{}, reply.timing(), reply.device(), reply.batch_size(), reply.solve()};
  for (const v1::Tensor& output : reply.outputs()) {
    result.outputs.push_back({output.dtype(),
                              {output.shape().begin(), output.shape().end()},
                              payloads.Get(output.data())});
  }
  return result;
}

}  // namespace

Client::Client(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  channel_ = grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

absl::StatusOr<Result> Client::Im2col(const Array& x, const Im2colOptions& options,
                                      const CallOptions& call) const {
  v1::Im2colRequest request;
  wire::Payloads payloads;
  Encode(x, *request.mutable_x(), payloads);
  Encode(options.pad_value, *request.mutable_pad_value());
  v1::Window& window = *request.mutable_window();
  window.mutable_kernel()->Assign(options.kernel.begin(), options.kernel.end());
  window.mutable_stride()->Assign(options.stride.begin(), options.stride.end());
  window.mutable_dilation()->Assign(options.dilation.begin(), options.dilation.end());
  for (const auto& [low, high] : options.padding) {
    v1::Window::Padding& padding = *window.add_padding();
    padding.set_low(low);
    padding.set_high(high);
  }
  window.set_same_padding(options.same_padding);
  window.set_layout(options.layout);
  window.set_channels_last(options.channels_last);
  window.set_pad_mode(options.pad_mode);
  return Compute(channel_, "Im2col", call, request, payloads);
}

absl::StatusOr<Result> Client::Gather(const std::string& expression, const Arguments& arguments,
                                      const GatherOptions& options, const CallOptions& call) const {
  v1::GatherTransformRequest request;
  wire::Payloads payloads;
  request.set_expression(expression);
  for (const auto& [name, value] : arguments) {
    v1::GatherTransformRequest::Argument& argument = *request.add_arguments();
    argument.set_name(name);
    if (const auto* array = std::get_if<Array>(&value)) {
      Encode(*array, *argument.mutable_tensor(), payloads);
    } else {
      Encode(std::get<Number>(value), *argument.mutable_number());
    }
  }
  request.set_mode(options.mode);
  Encode(options.fill, *request.mutable_fill());
  return Compute(channel_, "GatherTransform", call, request, payloads);
}

absl::StatusOr<Result> Client::Solve(const Grid& a, const Field& b, const SolveOptions& options,
                                     const CallOptions& call) const {
  v1::SolveRequest request;
  wire::Payloads payloads;
  v1::Grid& grid = *request.mutable_a()->mutable_grid();
  grid.mutable_shape()->Assign(a.shape.begin(), a.shape.end());
  grid.mutable_spacing()->Assign(a.spacing.begin(), a.spacing.end());
  for (const auto& [low, high] : a.boundary) {
    v1::Grid::Walls& walls = *grid.add_boundary();
    Encode(low, *walls.mutable_low(), payloads);
    Encode(high, *walls.mutable_high(), payloads);
  }
  Encode(b, *request.mutable_b(), payloads);
  Encode(options.x0, *request.mutable_x0(), payloads);
  request.set_method(options.method);
  if (options.rtol) request.set_rtol(*options.rtol);
  request.set_atol(options.atol);
  if (options.max_iterations) request.set_max_iterations(*options.max_iterations);
  if (options.sweeps) request.set_sweeps(*options.sweeps);
  request.set_omega(options.omega);
  request.set_sweep(options.sweep);
  request.set_project(options.project);
  request.set_allow_unconverged(options.allow_unconverged);
  return Compute(channel_, "Solve", call, request, payloads);
}

absl::StatusOr<v1::ServerInfo> Client::Info(const CallOptions& call) const {
  v1::ServerInfo info;
  wire::Payloads none;
  RETURN_IF_ERROR(
      Exchange(channel_, "GetServerInfo", call, v1::GetServerInfoRequest(), info, none));
  return info;
}

}  // namespace headrace::client
