#include "server/ops/upload.h"

#include "server/ops/step_inputs.h"
#include "server/ops/storage.h"
#include "server/store/incoming_tensor.h"

namespace headrace {
namespace {

// One stream of an upload. It keeps itself alive from one message to the next.
class UploadStream : public std::enable_shared_from_this<UploadStream> {
 public:
  UploadStream(Services& services, std::shared_ptr<Call> call)
      : services_(services), call_(std::move(call)) {}

  // Takes the next message, or the stream's end.
  void Receive(const std::optional<absl::Cord>& message) {
    if (failed_) return;
    const absl::Status status = message.has_value() ? Take(*message) : End();
    if (status.ok()) return;
    failed_ = true;
    if (tensor_ != nullptr) services_.incoming.Abandon(std::exchange(tensor_, nullptr));
    call_->Finish(status);
  }

 private:
  const std::string& owner() const { return call_->caller().name; }

  absl::Status Take(const absl::Cord& message) {
    v1::UploadRequest request;
    wire::Payloads payloads;
    RETURN_IF_ERROR(wire::Decode(message, request, payloads, kRequestLimits));
    if (request.has_header() == (tensor_ != nullptr)) {
      return Invalid("header belongs in the first message of an upload, and in no other");
    }
    if (request.has_header()) RETURN_IF_ERROR(Begin(request.header()));

    const absl::Cord bytes = payloads.Get(request.data());
    if (std::cmp_greater(bytes.size(), part_.end - next_)) {
      return Invalid("data goes past the ", part_.end - part_.begin,
                     " bytes that the header announced");
    }
    // The next chunk crosses the wire while this one crosses PCIe.
    call_->Read(std::bind_front(&UploadStream::Receive, shared_from_this()));
    return tensor_->Write(std::exchange(next_, next_ + static_cast<int64_t>(bytes.size())), bytes);
  }

  absl::Status Begin(const v1::UploadRequest::Header& header) {
    ASSIGN_OR_RETURN(const TensorType type, DecodeType(header.dtype(), header.shape()));
    ASSIGN_OR_RETURN(const std::string key, Store::KeyOrRandom(header.key()));
    ASSIGN_OR_RETURN(part_, DecodePart(header, type));
    if (header.key().empty() && part_.end - part_.begin < type.bytes()) {
      return Invalid("key is missing; the parts of one tensor need the same key");
    }
    id_ = services_.store.IdFor(key, "upload");
    next_ = part_.begin;
    services_.store.Free(owner(), id_);  // An earlier attempt's, whose room this one may need.
    ASSIGN_OR_RETURN(tensor_,
                     services_.incoming.Claim(owner() + id_, type, part_.begin, part_.end));
    return absl::OkStatus();
  }

  absl::Status End() {
    if (next_ < part_.end) {
      return Invalid("the upload ended after ", next_ - part_.begin, " of its ",
                     part_.end - part_.begin, " bytes");
    }
    v1::Tensor reply;
    EncodeType(tensor_->type(), reply);
    if (std::optional<Stored> stored =
            services_.incoming.Complete(std::exchange(tensor_, nullptr), part_.end - part_.begin)) {
      StoreForCaller(services_, *call_, id_, *std::move(stored));
      reply.set_id(id_);
    }
    call_->Finish(wire::Encode(reply));
    return absl::OkStatus();
  }

  Services& services_;
  const std::shared_ptr<Call> call_;
  std::shared_ptr<IncomingTensor> tensor_;
  std::string id_;
  Part part_ = {};
  int64_t next_ = 0;
  bool failed_ = false;
};

}  // namespace

absl::Status Upload(Services& services, const std::shared_ptr<Call>& call,
                    const absl::Cord& request) {
  std::make_shared<UploadStream>(services, call)->Receive(request);
  return absl::OkStatus();
}

}  // namespace headrace
