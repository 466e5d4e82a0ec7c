#include "headrace/client.h"

#include "absl/strings/strip.h"
#include "client/cpp/internal/inputs.h"
#include "client/cpp/internal/stored.h"
#include "kernels/core/status.h"
#include "wire/codec.h"

namespace headrace::client {
namespace {

using google::protobuf::Message;

// A larger tensor is uploaded, as is any once the request is this full.
constexpr size_t kMostInlineTensorBytes = 8 << 20;
constexpr size_t kMostInlineRequestBytes = 64 << 20;

// Results beyond this much in one reply are stored and downloaded, which is faster for large ones.
constexpr int64_t kMostInlineReplyBytes = 8 << 20;
constexpr int64_t kInlineReplyBytesPerStep = 256 << 10;

// One request and its reply, with the transfers that either needs.
class Exchange {
 public:
  Exchange(const std::shared_ptr<Session>& session, const CallOptions& call)
      : session_(session), call_(call), limits_(Limits::Of(call)) {}

  // Serialises `request`, after uploading those of its arrays that do not go with it.
  absl::StatusOr<absl::Cord> Encode(const Message& request, const Inputs& inputs) {
    wire::Payloads payloads;
    size_t room = kMostInlineRequestBytes;
    for (const auto& [array, message] : inputs.arrays) {
      if (array.bytes.size() > std::min(kMostInlineTensorBytes, room)) {
        ASSIGN_OR_RETURN(StoredTensor stored,
                         StoreArray(session_, array, limits_, call_.transfer_progress));
        message->set_id(uploaded_.emplace_back(std::move(stored)).id());
      } else {
        room -= array.bytes.size();
        message->set_dtype(array.dtype);
        message->mutable_shape()->Assign(array.shape.begin(), array.shape.end());
        message->set_data(payloads.Add(array.bytes));
      }
    }
    return wire::Encode(request, payloads);
  }

  absl::Status Call(absl::string_view method, const absl::Cord& request, Message& reply) {
    return session_->WithRoom([&] {
      const absl::StatusOr<absl::Cord> bytes = session_->transport().Call(method, request, limits_);
      return bytes.ok() ? wire::Decode(*bytes, reply, received_) : bytes.status();
    });
  }

  absl::Status WatchSolve(const absl::Cord& request, v1::Result& reply) {
    const auto take = [&](const absl::Cord& bytes) {
      v1::SolveUpdate update;
      RETURN_IF_ERROR(wire::Decode(bytes, update, received_));
      if (update.has_result()) reply = update.result();
      if (update.has_progress()) {
        call_.progress(update.progress().iterations(), update.progress().residual());
      }
      return absl::OkStatus();
    };
    const auto attempt = [&] {
      return Rpc(session_->transport(), "WatchSolve", limits_).Stream(request, take);
    };
    return session_->WithRoom([&] { return Retry(limits_, attempt); });
  }

  // Downloads the outputs that were stored only for their size.
  absl::StatusOr<std::vector<Result>> Receive(const v1::RunResponse& reply,
                                              std::span<v1::Delivery* const> deliveries) {
    if (std::cmp_not_equal(reply.results_size(), deliveries.size())) {
      return absl::DataLossError("the reply has the wrong number of results");
    }
    // Every id gets its handle before anything can fail, so that none is left behind.
    std::vector<Result> results;
    for (const v1::Result& result : reply.results()) results.push_back(Decode(result));
    for (int step = 0; step < reply.results_size(); ++step) {
      if (deliveries[step]->keep()) continue;
      const std::vector<StoredTensor> stored = std::exchange(results[step].kept, {});
      auto next = stored.begin();
      for (const v1::Tensor& output : reply.results(step).outputs()) {
        Array& array = results[step].outputs.emplace_back();
        if (output.id().empty()) {
          array = {output.dtype(), ShapeOf(output), received_.Get(output.data())};
        } else {
          ASSIGN_OR_RETURN(array, FetchArray(*session_, *next++, limits_, call_.transfer_progress));
        }
      }
    }
    return results;
  }

 private:
  static std::vector<int64_t> ShapeOf(const v1::Tensor& tensor) {
    return {tensor.shape().begin(), tensor.shape().end()};
  }

  Result Decode(const v1::Result& reply) const {
    Result result = {{}, {}, reply.timing(), reply.device(), reply.batch_size(), reply.solve()};
    for (const v1::Tensor& output : reply.outputs()) {
      if (output.id().empty()) continue;
      result.kept.emplace_back(std::make_shared<Lease>(session_, output.id()), output.dtype(),
                               ShapeOf(output));
    }
    return result;
  }

  const std::shared_ptr<Session>& session_;
  const CallOptions& call_;
  const Limits limits_;
  std::vector<StoredTensor> uploaded_;
  wire::Payloads received_;
};

template <typename... Parameters, typename... Values>
Batch OneStep(Pending (Batch::*add)(Parameters...), const Values&... values) {
  Batch batch;
  (batch.*add)(values...);
  return batch;
}

}  // namespace

Client::Client(const std::string& address, const ConnectOptions& options)
    : session_(std::make_shared<Session>(address, options)) {}

absl::StatusOr<Result> Client::Im2col(const Tensor& x, const Im2colOptions& options,
                                      const CallOptions& call) const {
  return RunAlone(OneStep(&Batch::Im2col, x, options), call);
}

absl::StatusOr<Result> Client::Col2im(const Tensor& patches, const std::vector<int64_t>& size,
                                      const Im2colOptions& options, const CallOptions& call) const {
  return RunAlone(OneStep(&Batch::Col2im, patches, size, options), call);
}

absl::StatusOr<Result> Client::Gather(const std::string& expression, const Arguments& arguments,
                                      const GatherOptions& options, const CallOptions& call) const {
  return RunAlone(OneStep(&Batch::Gather, expression, arguments, options), call);
}

absl::StatusOr<Result> Client::Solve(const Operator& a, const Field& b, const SolveOptions& options,
                                     const CallOptions& call) const {
  return RunAlone(OneStep(&Batch::Solve, a, b, options), call);
}

absl::StatusOr<Result> Client::Apply(const Operator& a, const Tensor& x,
                                     const CallOptions& call) const {
  return RunAlone(OneStep(&Batch::Apply, a, x), call);
}

absl::StatusOr<Result> Client::RunAlone(Batch batch, const CallOptions& call) const {
  const Batch::Contents& contents = *batch.contents_;
  contents.deliveries[0]->set_keep(call.keep);
  contents.deliveries[0]->set_store_above_bytes(kMostInlineReplyBytes);
  const v1::Step& step = contents.request.steps(0);
  const Message& request = v1::Step::GetReflection()->GetMessage(
      step, v1::Step::descriptor()->FindFieldByNumber(step.operation_case()));
  const std::string type(request.GetDescriptor()->name());

  Exchange exchange(session_, call);
  ASSIGN_OR_RETURN(const absl::Cord bytes, exchange.Encode(request, contents.inputs));
  v1::RunResponse reply;
  RETURN_IF_ERROR(
      step.has_solve() && call.progress
          ? exchange.WatchSolve(bytes, *reply.add_results())
          : exchange.Call(absl::StripSuffix(type, "Request"), bytes, *reply.add_results()));
  ASSIGN_OR_RETURN(std::vector<Result> results, exchange.Receive(reply, contents.deliveries));
  return std::move(results[0]);
}

absl::StatusOr<std::vector<Result>> Client::Run(Batch batch, const CallOptions& call) const {
  const Batch::Contents& contents = *batch.contents_;
  RETURN_IF_ERROR(contents.mistake);
  if (call.keep || call.progress) {
    return Invalid(
        "keep and progress are for single operations; a batch has Keep, and no progress");
  }
  for (v1::Delivery* delivery : contents.deliveries) {
    delivery->set_store_above_bytes(kMostInlineReplyBytes +
                                    kInlineReplyBytesPerStep * contents.request.steps_size());
  }
  Exchange exchange(session_, call);
  ASSIGN_OR_RETURN(const absl::Cord bytes, exchange.Encode(contents.request, contents.inputs));
  v1::RunResponse reply;
  RETURN_IF_ERROR(exchange.Call("Run", bytes, reply));
  return exchange.Receive(reply, contents.deliveries);
}

absl::StatusOr<StoredTensor> Client::Put(const Array& array, const CallOptions& call) const {
  return StoreArray(session_, array, Limits::Of(call), call.transfer_progress);
}

absl::StatusOr<StoredOperator> Client::Put(const Operator& a, const CallOptions& call) const {
  v1::StoreOperatorRequest request;
  Inputs inputs;
  inputs.Encode(a, *request.mutable_a());
  Exchange exchange(session_, call);
  ASSIGN_OR_RETURN(const absl::Cord bytes, exchange.Encode(request, inputs));
  v1::Operator reply;
  RETURN_IF_ERROR(exchange.Call("StoreOperator", bytes, reply));
  return StoredOperator(std::make_shared<Lease>(session_, reply.id()));
}

absl::StatusOr<Array> Client::Download(const StoredTensor& tensor, const CallOptions& call) const {
  return FetchArray(*session_, tensor, Limits::Of(call), call.transfer_progress);
}

absl::Status Client::Download(const StoredTensor& tensor, std::span<std::byte> into,
                              const CallOptions& call) const {
  if (std::ssize(into) != tensor.size_bytes()) {
    return Invalid("into has ", into.size(), " bytes; expected ", tensor.size_bytes());
  }
  return DownloadInParts(session_->transport(), tensor.id(), into, Limits::Of(call),
                         call.transfer_progress);
}

absl::StatusOr<v1::ServerInfo> Client::Info(const CallOptions& call) const {
  session_->Settle();
  return session_->Info(Limits::Of(call));
}

}  // namespace headrace::client
