// How to reach a server, and how to make one call to it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <stop_token>
#include <string>

#include "absl/time/time.h"

namespace headrace::client {

struct ConnectOptions {
  // Sent with every call. Without TLS it goes only to a loopback address.
  std::string token;

  // Encrypts, and checks the server's certificate. Any of the three PEM files implies it.
  bool tls = false;
  std::string tls_ca;    // The authorities to trust, in place of the public ones.
  std::string tls_cert;  // This client's certificate and key, for mutual TLS.
  std::string tls_key;

  int connections = 8;  // The most TCP connections that a large transfer uses.

  // Gives further headers for each call, such as x-request-id or traceparent. Any thread may call
  // it.
  std::function<std::map<std::string, std::string>()> headers;
};

struct CallOptions {
  absl::Duration timeout = absl::InfiniteDuration();  // Covers the transfers too.
  std::stop_token stop;                               // Cancels the call on the server.

  // Leaves the outputs on the server, as Result::kept. In a Batch, use Keep.
  bool keep = false;

  // Told now and then how a Solve stands, on the calling thread.
  std::function<void(int64_t iterations, double residual)> progress;

  // Told how each upload and download stands, by one thread at a time.
  std::function<void(int64_t done_bytes, int64_t total_bytes)> transfer_progress;
};

}  // namespace headrace::client
