#include "client/cpp/internal/addresses.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "kernels/core/status.h"
#include "wire/address.h"

namespace headrace::client {
namespace {

std::vector<std::string> Entries(absl::string_view text) {
  for (const char* scheme : {"dns:///", "ipv4:", "ipv6:"}) absl::ConsumePrefix(&text, scheme);
  std::vector<std::string> entries = absl::StrSplit(text, ',');
  for (std::string& entry : entries) absl::StripAsciiWhitespace(&entry);
  return entries;
}

bool IsHostAndPort(absl::string_view entry) {
  const size_t colon = entry.rfind(':');
  return colon != entry.npos && colon > 0 && colon + 1 < entry.size() &&
         !absl::StrContains(entry, "/") &&
         std::ranges::all_of(entry.substr(colon + 1), absl::ascii_isdigit);
}

bool IsIpv6(const std::string& address) { return address.starts_with('['); }

bool IsName(const std::string& entry) {
  return !IsIpv6(entry) && !wire::IsLoopback(entry) &&
         std::ranges::any_of(entry, absl::ascii_isalpha);
}

}  // namespace

std::vector<std::string> Resolve(const std::string& entry) {
  const size_t colon = entry.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(entry.substr(0, colon), "["), "]"));
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return {};
  std::vector<std::string> ipv4;
  std::vector<std::string> ipv6;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip = {};
    getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
    if (each->ai_family == AF_INET) {
      ipv4.push_back(absl::StrCat(ip.data(), entry.substr(colon)));
    } else {
      ipv6.push_back(absl::StrCat("[", ip.data(), "]", entry.substr(colon)));
    }
  }
  freeaddrinfo(found);
  return ipv4.empty() ? ipv6 : ipv4;
}

std::string GrpcTarget(const std::vector<std::string>& addresses) {
  if (addresses.size() == 1) return addresses[0];
  if (std::ranges::none_of(addresses, IsIpv6)) return "ipv4:" + absl::StrJoin(addresses, ",");
  // gRPC wants them all of one family.
  const auto as_ipv6 = [](std::string* out, const std::string& address) {
    const size_t colon = address.rfind(':');
    out->append(IsIpv6(address) ? address
                                : absl::StrCat("[::ffff:", address.substr(0, colon), "]",
                                               address.substr(colon)));
  };
  return "ipv6:" + absl::StrJoin(addresses, ",", as_ipv6);
}

// What is not found here is left to gRPC.
Addresses::Addresses(absl::string_view text, Resolver resolve, absl::Duration period)
    : given_(Entries(text)),
      resolve_(std::move(resolve)),
      period_(period),
      looks_up_(status().ok() && (given_.size() > 1 || IsName(given_[0]))),
      found_(std::make_shared<std::vector<std::string>>(1, given_[0])) {}

absl::Status Addresses::status() const {
  if (std::ranges::all_of(given_, IsHostAndPort)) {
    return absl::OkStatus();
  }
  return Invalid("address is ", Quoted(absl::StrJoin(given_, ",")),
                 "; expected HOST:PORT, or several of them");
}

Addresses::List Addresses::Get(bool fresh) const {
  const absl::MutexLock lock(&mutex_);
  if (!looks_up_) return found_;
  if (fresh || absl::Now() >= due_) {
    due_ = absl::Now() + period_;
    if (!std::exchange(looking_, true)) lookup_ = std::jthread([this] { LookUp(); });
  }
  if (fresh || !waited_) {
    const auto answered = [this] {
      mutex_.AssertHeld();
      return !looking_;
    };
    mutex_.AwaitWithTimeout(absl::Condition(&answered), absl::Seconds(1));
    waited_ = true;
  }
  return found_;
}

void Addresses::LookUp() const {
  std::set<std::string> found;
  for (const std::string& entry : given_) {
    for (std::string& address : resolve_(entry)) found.insert(std::move(address));
  }
  const absl::MutexLock lock(&mutex_);
  if (!found.empty()) {
    found_ = std::make_shared<std::vector<std::string>>(found.begin(), found.end());
  }
  looking_ = false;
}

}  // namespace headrace::client
