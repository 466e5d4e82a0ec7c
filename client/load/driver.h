// Sending load, and counting what comes back.
#pragma once

#include <grpcpp/security/credentials.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "client/load/workload.h"

namespace headrace::load {

struct Load {
  std::string address;
  std::shared_ptr<grpc::ChannelCredentials> credentials;
  std::string token;

  std::vector<Request> requests;  // Drawn from at random.
  int connections = 1;

  // With a `rate`, calls are sent at Poisson times, whatever has come back. Without one, each
  // connection keeps `depth` calls in flight, and pauses before it replaces one: for `think`, or
  // for as long as a refusal asks.
  double rate = 0;
  int depth = 1;
  absl::Duration think;

  absl::Duration warm_up;
  absl::Duration duration;
  absl::Duration timeout;
  bool check = true;
};

// Of the calls that were due after the warm-up, and of every wrong answer.
struct Tally {
  std::vector<float> seconds;  // Of each right answer, from the time that its call was due.
  int64_t steps = 0;
  int64_t refused = 0;  // With a hint to try again.
  int64_t failed = 0;
  int64_t wrong = 0;
  std::string first_problem;

  // Sums over the answers that were checked.
  int64_t checked = 0;
  int64_t batch_sizes = 0;
  std::array<double, 4> phase_seconds = {};  // Queue, upload, compute, download.

  void Add(const Tally& other);
};

// Returns within the warm-up, the duration and the timeout together.
Tally Drive(const Load& load);

}  // namespace headrace::load
