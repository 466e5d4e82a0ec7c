// A real headrace-server, for the length of a test.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <string>
#include <vector>

#include "client/cpp/demo/metrics_page.h"

namespace headrace::testing {

class ServerProcess {
 public:
  // Starts the server that lies beside this program, on free loopback ports unless `flags` say
  // otherwise. Returns once it serves, or has exited.
  explicit ServerProcess(const std::vector<std::string>& flags = {});
  ~ServerProcess();

  // Empty if the server did not start.
  const std::string& address() const { return address_; }
  const std::string& log() const { return log_; }
  MetricsPage Metrics() const;

  void Signal(int signal) const;

  // Waits for the server to end, and returns its exit status.
  int Wait();

 private:
  pid_t pid_ = 0;
  FILE* output_ = nullptr;
  std::string log_;
  std::string address_;
  std::string metrics_url_;
};

}  // namespace headrace::testing
