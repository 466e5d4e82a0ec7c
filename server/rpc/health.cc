#include "server/rpc/health.h"

#include "grpc/health/v1/health.pb.h"
#include "headrace/v1/service.grpc.pb.h"
#include "kernels/core/status.h"
#include "server/rpc/small_call.h"

namespace headrace {

using Response = grpc::health::v1::HealthCheckResponse;

// Finds out which service a call asks about.
class Health::Question : public SmallCall {
 public:
  explicit Question(Health& health) : health_(health) {}

  Question* Start(bool known) {
    known ? Read() : Answer();
    return this;
  }

 protected:
  virtual void Answer() = 0;

  Response::ServingStatus status() const {
    if (!is_ours_) return Response::SERVICE_UNKNOWN;
    return health_.ready_ ? Response::SERVING : Response::NOT_SERVING;
  }

  void Say(Response::ServingStatus status) {
    Response response;
    response.set_status(status);
    Write(response);
  }

  Health& health_;

 private:
  void OnReadDone(bool ok) final {
    grpc::health::v1::HealthCheckRequest request;
    const absl::Status read = ok ? Decode(request) : Invalid("the call ended before its request");
    is_ours_ = request.service().empty() || request.service() == v1::Compute::service_full_name();
    read.ok() ? Answer() : End(read);
  }

  bool is_ours_ = true;
};

class Health::CheckCall : public Question {
 public:
  using Question::Question;

 private:
  void Answer() override {
    if (status() != Response::SERVICE_UNKNOWN) return Say(status());
    End(absl::NotFoundError("there is no such service"));
  }

  void OnWriteDone(bool /*ok*/) override { End(absl::OkStatus()); }
};

// Says each new status, until it is cancelled.
class Health::WatchCall : public Question {
 public:
  using Question::Question;

  // With the lock held.
  void Advance() {
    if (busy_) return;
    busy_ = true;
    if (cancelled_) {
      health_.watchers_.erase(this);
      End(absl::CancelledError());
    } else if (const Response::ServingStatus now = status(); now != std::exchange(said_, now)) {
      Say(now);
    } else {
      busy_ = false;
    }
  }

 private:
  void Answer() override { OnWriteDone(/*ok=*/true); }

  void OnWriteDone(bool ok) override {
    const absl::MutexLock lock(&health_.mutex_);
    health_.watchers_.insert(this);
    busy_ = false;
    cancelled_ |= !ok;
    Advance();
  }

  void OnCancel() override {
    const absl::MutexLock lock(&health_.mutex_);
    cancelled_ = true;
    Advance();
  }

  bool busy_ = true;  // Reading, writing or ending.
  bool cancelled_ = false;
  Response::ServingStatus said_ = Response::UNKNOWN;
};

grpc::ServerGenericBidiReactor* Health::Check(bool known) {
  return (new CheckCall(*this))->Start(known);
}

grpc::ServerGenericBidiReactor* Health::Watch(bool known) {
  return (new WatchCall(*this))->Start(known);
}

void Health::GoUnready() {
  const absl::MutexLock lock(&mutex_);
  ready_ = false;
  // None leaves the set here: a cancelled one is busy, or has left already.
  for (WatchCall* watcher : watchers_) watcher->Advance();
}

}  // namespace headrace
