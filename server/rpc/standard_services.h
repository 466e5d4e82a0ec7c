// gRPC's health and reflection services.
//
// The library's own read and parse whatever anyone sends, up to the size of Compute's messages,
// and 256 MiB of empty fields parse into gigabytes.
#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include <atomic>

#include "server/rpc/access.h"
#include "server/rpc/health.h"

namespace headrace {

// Gets the calls of every method that is not Compute's. Must outlive the server.
class StandardServices : public grpc::CallbackGenericService {
 public:
  explicit StandardServices(const Access& access) : access_(access) {}

  Health& health() { return health_; }

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* call) override;

 private:
  const Access& access_;
  Health health_;
  std::atomic<int> reflections_ = 0;
};

}  // namespace headrace
