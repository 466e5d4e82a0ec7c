// Telling this machine's addresses from all others.
#pragma once

#include <arpa/inet.h>

#include <string>

namespace headrace::wire {

// Whether `address`, HOST:PORT, can only be this machine. No name but localhost is trusted to.
inline bool IsLoopback(const std::string& address) {
  const std::string host = address.substr(0, address.rfind(':'));
  in_addr ip = {};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

}  // namespace headrace::wire
