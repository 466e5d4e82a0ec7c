#include "server/rpc/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace headrace {
namespace {

// Descriptors for everything but the connections within the limit.
constexpr rlim_t kSpareDescriptors = 256;

// Raises the limit on descriptors as far as it goes, and returns how many connections that allows.
int64_t DescriptorsForConnections() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(limit.rlim_cur - std::min(kSpareDescriptors, limit.rlim_cur / 2));
}

void SetOption(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof(value));
}

ino_t InodeOf(int descriptor) {
  struct stat status = {};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

// Empty if the peer has gone.
std::string PeerHost(int connection) {
  sockaddr_storage peer = {};
  socklen_t size = sizeof(peer);
  auto* const address = reinterpret_cast<sockaddr*>(&peer);
  std::array<char, NI_MAXHOST> host = {};
  getpeername(connection, address, &size);
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

// IPv4 and IPv6 addresses keep it in the same place.
in_port_t& PortOf(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const std::string& address,
                                                         int max_connections) {
  const auto failure = [&](absl::string_view why) {
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, ": ", why));
  };
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &wanted, &found)) {
    return failure(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);

  std::unique_ptr<Listener> listener(new Listener);
  listener->max_connections_ =
      static_cast<int>(std::min<int64_t>(max_connections, DescriptorsForConnections()));
  int error = 0;
  for (addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (listener->port_ != 0) PortOf(each->ai_addr) = htons(listener->port_);
    const int socket = ::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(socket, each->ai_addr, each->ai_addrlen) != 0 || listen(socket, SOMAXCONN) != 0) {
      error = errno;
      close(socket);
      if (error == EADDRINUSE) return failure("the port is in use");
      continue;  // A name such as localhost may have an address that this machine lacks.
    }
    getsockname(socket, each->ai_addr, &each->ai_addrlen);
    listener->port_ = ntohs(PortOf(each->ai_addr));
    listener->sockets_.push_back(socket);
  }
  if (listener->sockets_.empty()) return failure(std::system_category().message(error));
  return listener;
}

bool Listener::Admit(int connection, std::string host) {
  if (std::ssize(connections_) >= max_connections_) {
    absl::erase_if(connections_,
                   [](const auto& known) { return InodeOf(known.first) != known.second.inode; });
    const int64_t own = std::ranges::count_if(
        connections_, [&](const auto& known) { return known.second.host == host; });
    const int spare = own < kAssuredConnections ? kSpareConnections : 0;
    if (std::ssize(connections_) >= max_connections_ + spare) return false;
  }
  connections_[connection] = {InodeOf(connection), std::move(host)};
  return true;
}

void Listener::Start(absl::Duration patience, std::function<void(int, int)> take,
                     std::function<void()> refused) {
  const auto patience_ms =
      static_cast<int>(std::clamp<int64_t>(absl::ToInt64Milliseconds(patience), 1, INT_MAX));
  thread_ = std::jthread([this, patience_ms, take = std::move(take),
                          refused = std::move(refused)](const std::stop_token& stop) {
    std::vector<pollfd> waits;
    waits.reserve(sockets_.size());
    for (const int socket : sockets_) waits.push_back({.fd = socket, .events = POLLIN});
    while (!stop.stop_requested()) {
      poll(waits.data(), waits.size(), -1);
      for (const int socket : sockets_) {
        const int connection = accept4(socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0) {
          if (errno == EMFILE || errno == ENFILE) absl::SleepFor(absl::Milliseconds(50));
        } else if (Admit(connection, PeerHost(connection))) {
          SetOption(connection, IPPROTO_TCP, TCP_NODELAY, 1);
          SetOption(connection, IPPROTO_TCP, TCP_USER_TIMEOUT, patience_ms);
          take(socket, connection);
        } else {
          refused();
          close(connection);
        }
      }
    }
  });
}

void Listener::Stop() {
  thread_.request_stop();
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);  // Ends the poll.
  thread_ = {};
  for (const int socket : std::exchange(sockets_, {})) close(socket);
}

void Listener::HangUp() {
  for (const auto& [descriptor, known] : connections_) {
    const int own = dup(descriptor);  // Which cannot be closed and reused under us.
    if (InodeOf(own) == known.inode) shutdown(own, SHUT_RDWR);
    if (own >= 0) close(own);
  }
}

}  // namespace headrace
