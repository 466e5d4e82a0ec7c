#include "headrace/client.h"

#include "absl/strings/strip.h"
#include "client/cpp/internal/inputs.h"
#include "client/cpp/internal/stored.h"
#include "kernels/core/status.h"
#include "wire/codec.h"
#include "wire/pushback.h"

namespace headrace::client {
namespace {

using google::protobuf::Message;

// A larger tensor is uploaded, unless that would tie the call to one of several replicas. So is any
// once the request is this full.
constexpr size_t kMostInlineTensorBytes = 2 << 20;
constexpr size_t kMostInlineRequestBytes = 64 << 20;

// Results beyond this much in one reply are stored and downloaded, which is faster for large ones.
constexpr int64_t kMostInlineReplyBytes = 2 << 20;
constexpr int64_t kInlineReplyBytesPerStep = 256 << 10;

// One request and its reply, with the transfers that either needs.
class Exchange {
 public:
  Exchange(const std::shared_ptr<Session>& session, const CallOptions& call)
      : session_(session), call_(call), limits_(Limits::Of(call)) {}

  // Sends to any replica if the request touches no stored data. Otherwise it goes home, which
  // stores results beyond `reply_bytes`.
  absl::Status Compute(absl::string_view method, const Message& request, const Inputs& inputs,
                       std::span<v1::Delivery* const> deliveries, int64_t reply_bytes,
                       Message& reply) {
    const bool has_replicas = session_->transport().has_replicas();
    RETURN_IF_ERROR(Place(inputs, has_replicas ? SIZE_MAX : kMostInlineTensorBytes));
    if (has_replicas && route_ == Route::kStores &&
        std::ranges::none_of(deliveries, &v1::Delivery::keep)) {
      absl::Status status = Send(method, request, Route::kAny, reply);
      // A refusal with no hint may mean that the results are too large for one reply.
      if (!absl::IsResourceExhausted(status) ||
          wire::Pushback(status) != absl::InfiniteDuration()) {
        return status;
      }
    }
    for (v1::Delivery* delivery : deliveries) delivery->set_store_above_bytes(reply_bytes);
    return Send(method, request, route_, reply);
  }

  absl::Status StoreOperator(const Message& request, const Inputs& inputs, v1::Operator& reply) {
    RETURN_IF_ERROR(Place(inputs, kMostInlineTensorBytes));
    return Send("StoreOperator", request, route_, reply);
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
  // Puts each array into its message, or else uploads it.
  absl::Status Place(const Inputs& inputs, size_t most_inline_bytes) {
    size_t room = kMostInlineRequestBytes;
    for (const auto& [array, message] : inputs.arrays) {
      if (array.bytes.size() > std::min(most_inline_bytes, room)) {
        ASSIGN_OR_RETURN(StoredTensor stored,
                         StoreArray(session_, array, limits_, call_.transfer_progress));
        message->set_id(uploaded_.emplace_back(std::move(stored)).id());
      } else {
        room -= array.bytes.size();
        message->set_dtype(array.dtype);
        message->mutable_shape()->Assign(array.shape.begin(), array.shape.end());
        message->set_data(sent_.Add(array.bytes));
      }
    }
    if (!inputs.handles.empty() || !uploaded_.empty()) route_ = Route::kUsesStored;
    return absl::OkStatus();
  }

  absl::Status Send(absl::string_view method, const Message& request, Route route, Message& reply) {
    const absl::Cord bytes = wire::Encode(request, sent_);
    const auto attempt = [&](const Target& target) -> absl::Status {
      if (method == "Solve" && call_.progress) return WatchSolve(target, bytes, reply);
      ASSIGN_OR_RETURN(const absl::Cord answer, Rpc(target, method, limits_).Unary(bytes));
      return wire::Decode(answer, reply, received_);
    };
    return session_->WithRoom([&] { return session_->transport().Retry(limits_, route, attempt); });
  }

  absl::Status WatchSolve(const Target& target, const absl::Cord& request, Message& reply) {
    return Rpc(target, "WatchSolve", limits_).Stream(request, [&](const absl::Cord& bytes) {
      v1::SolveUpdate update;
      RETURN_IF_ERROR(wire::Decode(bytes, update, received_));
      if (update.has_result()) reply.CopyFrom(update.result());
      if (update.has_progress()) {
        call_.progress(update.progress().iterations(), update.progress().residual());
      }
      return absl::OkStatus();
    });
  }

  static std::vector<int64_t> ShapeOf(const v1::Tensor& tensor) {
    return {tensor.shape().begin(), tensor.shape().end()};
  }

  Result Decode(const v1::Result& reply) const {
    Result result = {{}, {}, reply.timing(), reply.device(), reply.batch_size(), reply.solve()};
    for (const v1::Tensor& output : reply.outputs()) {
      if (output.id().empty()) continue;
      result.kept.push_back(Adopt(session_, output.id(), output.dtype(), ShapeOf(output)));
    }
    return result;
  }

  const std::shared_ptr<Session>& session_;
  const CallOptions& call_;
  const Limits limits_;
  std::vector<StoredTensor> uploaded_;
  Route route_ = Route::kStores;  // If the request stores something.
  wire::Payloads sent_;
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
  const v1::Step& step = contents.request.steps(0);
  const Message& request = v1::Step::GetReflection()->GetMessage(
      step, v1::Step::descriptor()->FindFieldByNumber(step.operation_case()));
  const std::string type(request.GetDescriptor()->name());

  Exchange exchange(session_, call);
  v1::RunResponse reply;
  RETURN_IF_ERROR(exchange.Compute(absl::StripSuffix(type, "Request"), request, contents.inputs,
                                   contents.deliveries, kMostInlineReplyBytes,
                                   *reply.add_results()));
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
  const int64_t room =
      kMostInlineReplyBytes + kInlineReplyBytesPerStep * contents.request.steps_size();
  Exchange exchange(session_, call);
  v1::RunResponse reply;
  RETURN_IF_ERROR(
      exchange.Compute("Run", contents.request, contents.inputs, contents.deliveries, room, reply));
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
  v1::Operator reply;
  RETURN_IF_ERROR(exchange.StoreOperator(request, inputs, reply));
  // The size of its set-up is not known here.
  return StoredOperator(std::make_shared<Lease>(session_, reply.id(), Session::kPromptBytes));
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
