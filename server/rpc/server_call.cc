#include "server/rpc/server_call.h"

#include "absl/time/clock.h"
#include "server/ops/refusals.h"
#include "server/rpc/call_log.h"
#include "wire/byte_buffer.h"
#include "wire/pushback.h"

namespace headrace {

// A call lives while gRPC has one of its events, or a handler holds it.
class ServerCall final : public Call, public std::enable_shared_from_this<ServerCall> {
 public:
  explicit ServerCall(const Endpoint& endpoint)
      : endpoint_(endpoint), life_(endpoint.life.lock()) {}

  ~ServerCall() override {
    if (place_.has_value()) endpoint_.calls.Remove(*place_);
  }

  void DropIfStalledSince(absl::Time time) {
    if (client_due_ < absl::ToUnixNanos(time)) context_.TryCancel();
  }

  void Await() {
    context_.AsyncNotifyWhenDone(closed_.Arm(*this));
    endpoint_.request(context_, stream_, *arrived_.Arm(*this));
  }

  const Caller& caller() const override { return caller_; }

  // The client's previous call may still be closing.
  bool has_thread_to_itself() const override { return endpoint_.calls.size() <= 2; }

  void Read(absl::AnyInvocable<void(std::optional<absl::Cord>)> next) override {
    on_read_ = std::move(next);
    // An upload has to average 100 kB/s, so that a trickle cannot hold memory for ever.
    const absl::Time paid_until = first_read_ + absl::Microseconds(10 * bytes_read_);
    client_due_ = absl::ToUnixNanos(std::min(absl::Now(), paid_until));
    stream_.Read(&incoming_, read_.Arm(*this));
  }

  void Write(const absl::Cord& message, absl::AnyInvocable<void(bool)> sent) override {
    {
      const absl::MutexLock lock(&mutex_);
      if (writing_ || last_.has_value()) return;
      writing_ = true;
    }
    on_written_ = std::move(sent);
    AwaitClient(message.size());
    stream_.Write(wire::ToByteBuffer(message), written_.Arm(*this));
  }

  void Finish(absl::StatusOr<absl::Cord> last, Admission admission) override {
    const std::string& operation = endpoint_.method.label;
    const absl::Duration duration = absl::Now() - arrival_;
    endpoint_.services.metrics.ObserveRequest(operation, last.status(), duration);
    LogCall({operation, last.status(), duration, caller_, work, context_}, endpoint_.slow_call);
    admission_ = std::move(admission);
    if (const std::optional<absl::Duration> delay =
            RetryHint(WithHintIfBusy(endpoint_.services, last.status()))) {
      context_.AddTrailingMetadata(wire::kPushbackTrailer,
                                   absl::StrCat(absl::ToInt64Milliseconds(*delay)));
    }
    {
      const absl::MutexLock lock(&mutex_);
      last_ = std::move(last);
      if (writing_) return;
    }
    SendLast();
  }

  absl::Status cancellation() const override {
    const absl::MutexLock lock(&mutex_);
    return cancelled_ ? WhyCancelled() : absl::OkStatus();
  }

  void OnCancel(absl::AnyInvocable<void(absl::Status)> cancelled) override {
    {
      const absl::MutexLock lock(&mutex_);
      if (!cancelled_) {
        on_cancel_.push_back(std::move(cancelled));
        return;
      }
    }
    cancelled(WhyCancelled());
  }

 private:
  static constexpr int64_t kNever = INT64_MAX;

  template <void (ServerCall::*kHandle)(bool)>
  class Pending final : public Event {
   public:
    Event* Arm(ServerCall& call) {
      call_ = call.shared_from_this();
      return this;
    }
    void Disarm() { call_.reset(); }
    void Complete(bool ok) override { (std::exchange(call_, nullptr).get()->*kHandle)(ok); }

   private:
    std::shared_ptr<ServerCall> call_;
  };

  void OnArrived(bool ok) {
    if (!ok) return closed_.Disarm();  // gRPC reports no end to a call that never began.
    arrival_ = absl::Now();
    place_ = endpoint_.calls.Add(weak_from_this());
    if (const absl::Status status = GetInLine(); !status.ok()) Finish(status, {});
    AwaitCall(endpoint_);
  }

  absl::Status GetInLine() {
    ASSIGN_OR_RETURN(caller_, endpoint_.accept(context_));
    return endpoint_.intake.Begin(caller_.connection,
                                  [self = shared_from_this()] { self->ReadRequest(); });
  }

  // There is no telling how long a request for work is, so it may take as long to arrive as to run.
  void ReadRequest() {
    const absl::Duration time = endpoint_.method.starts_work
                                    ? endpoint_.services.scheduler.time_limit()
                                    : absl::ZeroDuration();
    has_turn_ = true;
    client_due_ = absl::ToUnixNanos(absl::Now() + time);
    stream_.Read(&incoming_, request_read_.Arm(*this));
  }

  void OnRequestRead(bool ok) {
    client_due_ = kNever;
    // Admission counts the memory of work. Nothing counts that of any other call's reply.
    if (endpoint_.method.starts_work) EndTurn();
    if (const absl::Status status = ok ? Handle() : WhyNoRequest(); !status.ok()) {
      Finish(status, {});
    }
  }

  absl::Status Handle() {
    first_read_ = absl::Now();
    return endpoint_.method.handler(endpoint_.services, shared_from_this(),
                                    wire::TakeCord(incoming_));
  }

  absl::Status WhyNoRequest() const {
    absl::Status status = cancellation();
    status.Update(Invalid("the call ended before its request"));
    return status;
  }

  void EndTurn() {
    if (std::exchange(has_turn_, false)) endpoint_.intake.End(caller_.connection);
  }

  // A client gets a second more for each megabyte that it has to take.
  void AwaitClient(size_t bytes) {
    client_due_ = absl::ToUnixNanos(absl::Now() + absl::Microseconds(bytes));
  }

  void OnRead(bool ok) {
    client_due_ = kNever;
    if (ok) bytes_read_ += incoming_.Length();
    std::exchange(on_read_, nullptr)(ok ? std::optional(wire::TakeCord(incoming_)) : std::nullopt);
  }

  void OnWritten(bool ok) {
    client_due_ = kNever;
    absl::AnyInvocable<void(bool)> sent = std::exchange(on_written_, nullptr);
    absl::ReleasableMutexLock lock(&mutex_);
    writing_ = false;
    const bool finish_is_waiting = last_.has_value();
    lock.Release();
    finish_is_waiting ? SendLast() : sent(ok);
  }

  // Only Finish writes `last_`, and only once, so from then on it needs no lock.
  void SendLast() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    AwaitClient(last_->ok() ? (*last_)->size() : 0);
    if (last_->ok()) {
      stream_.WriteAndFinish(wire::ToByteBuffer(std::exchange(**last_, {})), {}, grpc::Status::OK,
                             finished_.Arm(*this));
    } else {
      stream_.Finish(wire::ToGrpcStatus(last_->status()), finished_.Arm(*this));
    }
  }

  void OnFinished(bool /*ok*/) {
    client_due_ = kNever;
    admission_ = {};
    EndTurn();
  }

  void OnClosed(bool /*ok*/) {
    if (!context_.IsCancelled()) return;
    absl::ReleasableMutexLock lock(&mutex_);
    cancelled_ = true;
    auto callbacks = std::exchange(on_cancel_, {});
    lock.Release();
    for (auto& cancelled : callbacks) cancelled(WhyCancelled());
  }

  // The client's timer can fire a little before ours.
  absl::Status WhyCancelled() const {
    const bool late = absl::FromChrono(context_.deadline()) < absl::Now() + absl::Milliseconds(20);
    return late ? absl::DeadlineExceededError("the deadline passed")
                : absl::CancelledError("the call was cancelled");
  }

  const Endpoint& endpoint_;
  const std::shared_ptr<void> life_;
  grpc::ServerContext context_;
  RawStream stream_{&context_};
  grpc::ByteBuffer incoming_;
  Caller caller_ = {};
  absl::Time arrival_;
  absl::Time first_read_;
  size_t bytes_read_ = 0;  // Since then.
  bool has_turn_ = false;  // In the intake.
  std::optional<CallList::Place> place_;
  std::atomic<int64_t> client_due_ = kNever;  // In Unix nanoseconds.
  Admission admission_;
  absl::AnyInvocable<void(std::optional<absl::Cord>)> on_read_;
  absl::AnyInvocable<void(bool)> on_written_;

  Pending<&ServerCall::OnArrived> arrived_;
  Pending<&ServerCall::OnRequestRead> request_read_;
  Pending<&ServerCall::OnRead> read_;
  Pending<&ServerCall::OnWritten> written_;
  Pending<&ServerCall::OnFinished> finished_;
  Pending<&ServerCall::OnClosed> closed_;

  mutable absl::Mutex mutex_;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::StatusOr<absl::Cord>> last_ ABSL_GUARDED_BY(mutex_);
  absl::InlinedVector<absl::AnyInvocable<void(absl::Status)>, 1> on_cancel_ ABSL_GUARDED_BY(mutex_);
};

CallList::Place CallList::Add(std::weak_ptr<ServerCall> call) {
  const absl::MutexLock lock(&mutex_);
  return calls_.insert(calls_.end(), std::move(call));
}

void CallList::Remove(Place place) {
  const absl::MutexLock lock(&mutex_);
  calls_.erase(place);
}

int64_t CallList::size() const {
  const absl::MutexLock lock(&mutex_);
  return std::ssize(calls_);
}

void CallList::DropStalledSince(absl::Time time) const {
  absl::ReleasableMutexLock lock(&mutex_);
  const std::vector calls(calls_.begin(), calls_.end());
  lock.Release();
  for (const std::weak_ptr<ServerCall>& listed : calls) {
    if (const auto call = listed.lock()) call->DropIfStalledSince(time);
  }
}

void AwaitCall(const Endpoint& endpoint) { std::make_shared<ServerCall>(endpoint)->Await(); }

}  // namespace headrace
