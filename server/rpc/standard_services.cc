#include "server/rpc/standard_services.h"

#include "server/rpc/reflection.h"
#include "server/rpc/small_call.h"

namespace headrace {
namespace {

constexpr int kMostReflections = 32;

class RefusedCall : public SmallCall {
 public:
  explicit RefusedCall(const absl::Status& status) { End(status); }
};

// Answers one request after another.
class ReflectionCall : public SmallCall {
 public:
  explicit ReflectionCall(std::atomic<int>& open) : open_(open) {
    if (++open_ <= kMostReflections) {
      Read();
    } else {
      End(Shortage(absl::StrCat(kMostReflections, " reflection streams are open")));
    }
  }
  ~ReflectionCall() override { --open_; }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return End(absl::OkStatus());  // The client has asked all.
    grpc::reflection::v1::ServerReflectionRequest request;
    const absl::Status status = Decode(request);
    status.ok() ? Write(Reflect(request)) : End(status);
  }

  void OnWriteDone(bool ok) override { ok ? Read() : End(absl::CancelledError()); }

  std::atomic<int>& open_;
};

}  // namespace

grpc::ServerGenericBidiReactor* StandardServices::CreateReactor(
    grpc::GenericCallbackServerContext* call) {
  const std::string& method = call->method();
  const absl::Status known = access_.Identify(*call).status();
  if (method == "/grpc.health.v1.Health/Check") return health_.Check(known.ok());
  if (method == "/grpc.health.v1.Health/Watch") return health_.Watch(known.ok());
  // The two versions differ only in name.
  if (method != "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" &&
      method != "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo") {
    return new RefusedCall(absl::UnimplementedError("there is no such method"));
  }
  if (!known.ok()) return new RefusedCall(known);
  return new ReflectionCall(reflections_);
}

}  // namespace headrace
