// The gRPC server: completion queues, health and reflection.
#pragma once

#include <memory>
#include <string>

#include "server/ops/methods.h"
#include "server/rpc/access_files.h"

namespace headrace {

class RpcServer {
 public:
  struct Options {
    std::string address;  // HOST:PORT, where port 0 picks a free one.
    int max_connections;
    AccessFiles access;
    absl::Duration slow_call;  // One that takes this long is logged.
    absl::Duration stall;      // A connection that takes nothing for this long is broken.
  };

  // `services` must outlive the server.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Options& options,
                                                          Services& services);

  virtual ~RpcServer() = default;

  virtual int port() const = 0;

  // The calls that have arrived and not ended.
  virtual int64_t calls() const = 0;

  // Cancels the calls whose client has owed them a message, or left one unread, since `time`.
  virtual void DropStalledSince(absl::Time time) = 0;

  // The stages of a drain. Health turns to NOT_SERVING;
  virtual void GoUnready() = 0;

  // calls that would compute or store get UNAVAILABLE;
  virtual void RefuseNewWork() = 0;

  // the port closes and any remaining calls are cancelled. This must come before destruction.
  virtual void Stop() = 0;
};

}  // namespace headrace
