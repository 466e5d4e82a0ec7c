// Accepting connections, up to a limit.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace headrace {

// gRPC's own listener has no limit, and stops for good if it ever runs out of descriptors.
//
// No host can shut out the others, or a health check: past the limit there are a few spare places
// for hosts that have next to none.
class Listener {
 public:
  static constexpr int kSpareConnections = 64;
  static constexpr int kAssuredConnections = 2;  // For each host, while spare ones last.

  // `address` is HOST:PORT, where port 0 picks a free one. Lowers `max_connections` to what the
  // process's limit on descriptors allows.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const std::string& address,
                                                        int max_connections);

  ~Listener() { Stop(); }

  int port() const { return port_; }
  int max_connections() const { return max_connections_; }

  // From a thread of its own, gives `take` each listening socket and the connection from it, which
  // `take` then owns. Tells `refused` of each connection that it closes for being one too many.
  //
  // A connection breaks once its peer has taken nothing for `patience`: gRPC can neither cancel a
  // call nor shut down while a write is stuck behind a full socket.
  void Start(absl::Duration patience, std::function<void(int listening, int connection)> take,
             std::function<void()> refused);

  // Closes the port.
  void Stop();

  // Breaks the connections that are still open. Only after Stop.
  void HangUp();

 private:
  // Others close the connections. One is still open while its descriptor has the same inode.
  struct Connection {
    ino_t inode;
    std::string host;
  };

  Listener() = default;

  // Notes a new connection, unless there are too many.
  bool Admit(int connection, std::string host);

  std::vector<int> sockets_;
  int port_ = 0;
  int max_connections_ = 0;
  absl::flat_hash_map<int, Connection> connections_;  // By descriptor.
  std::jthread thread_;
};

}  // namespace headrace
