// The server as a process: starting, refusing to start, being found, and stopping.
#include <csignal>
#include <future>

#include "absl/time/clock.h"
#include "headrace/client.h"
#include "kernels/core/status.h"
#include "tests/service/raw_call.h"
#include "tests/service/server_process.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

using ::testing::HasSubstr;

TEST(Server, LogsItsDeviceAndAnswersHealthAndReflection) {
  const ServerProcess server;
  const v1::ServerInfo info = Must(client::Client(server.address()).Info());

  EXPECT_THAT(server.log(), HasSubstr("device " + info.devices(0).name()));
  if (GpuIsRequired()) {
    EXPECT_EQ(info.devices(0).name(), "cuda:0");
  }
  EXPECT_EQ(Must(RawCall(server.address(), "/grpc.health.v1.Health/Check", "")),
            "\x08\x01");  // SERVING
  const std::string reflect = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  EXPECT_THAT(Must(RawCall(server.address(), reflect, "\x3a\x01*")),
              HasSubstr("headrace.v1.Compute"));  // list_services
  EXPECT_THAT(Must(RawCall(server.address(), reflect, "\x22\x13headrace.v1.Compute")),
              HasSubstr("GatherTransform"));
}

TEST(Server, RefusesToStartAndSaysWhy) {
  const ServerProcess first;
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"--listen", first.address()}, "the port is in use"},
      {{"--metrics-listen", first.address()}, "the port is in use"},
      {{"--listen", "0.0.0.0:0"}, "--insecure"},
      {{"--devices", "cuda:99"}, "cuda:99"},
      {{"--devices", "tpu"}, "expected auto, cpu"},
      {{"--host-memory", "lots"}, "--host-memory"},
  };
  for (const auto& [flags, reason] : cases) {
    ServerProcess second(flags);
    ASSERT_EQ(second.address(), "");
    EXPECT_NE(second.Wait(), 0);
    EXPECT_THAT(second.log(), HasSubstr(reason));
  }
}

TEST(Server, RefusesBytesThatAreNoRequest) {
  const ServerProcess server;
  EXPECT_THAT(RawCall(server.address(), "/headrace.v1.Compute/Solve", "\x0a\x7fshort"),
              IsInvalid("not a valid headrace.v1.SolveRequest"));
  EXPECT_THAT(RawCall(server.address(), "/headrace.v1.Compute/Solve", ""),
              IsInvalid("a is missing"));
}

TEST(Server, FinishesAcceptedCallsOnSigterm) {
  ServerProcess server;
  const client::Client gpu(server.address());
  const int64_t sweeps = Must(gpu.Info()).devices(0).name() == "cpu" ? 10'000 : 200'000;
  auto solve = std::async(std::launch::async, [&] {
    return gpu.Solve({.shape = {200, 200}}, 1.0, {.sweeps = sweeps});
  });
  while (server.Metrics().Sum("headrace_launches_total") == 0) {
    absl::SleepFor(absl::Milliseconds(1));
  }

  server.Signal(SIGTERM);

  EXPECT_EQ(Must(solve.get()).solve.iterations(), sweeps);
  EXPECT_EQ(server.Wait(), 0);
}

}  // namespace
}  // namespace headrace::testing
