// The gRPC server: completion queues, health and reflection.
#pragma once

#include <memory>
#include <string>

#include "server/ops/methods.h"

namespace headrace {

class RpcServer {
 public:
  // Listens on `address`, HOST:PORT, where port 0 picks a free one. `services` must outlive this.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const std::string& address,
                                                          Services& services);

  virtual ~RpcServer() = default;

  virtual int port() const = 0;

  // Turns health to NOT_SERVING, takes no new call, and returns once the accepted ones have
  // finished. Those that take longer than `grace` are cancelled. Must come before destruction.
  virtual void Drain(absl::Duration grace) = 0;
};

}  // namespace headrace
