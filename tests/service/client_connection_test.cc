// How the C++ client gets in, waits and reconnects, against real servers.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "headrace/client.h"
#include "tests/service/server_process.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

using absl::StatusCode;
using client::Array;
using client::Client;
using client::StoredTensor;

constexpr const char* kToken = "0123456789abcdef";

Array Bytes(size_t count) { return Array::Of(std::vector<uint8_t>(count, 7)); }

void Kill(ServerProcess& server) {
  server.Signal(SIGKILL);
  server.Wait();
}

// Makes an authority, certificates that it signed, a stranger's, and a file of tokens.
class ClientAccessTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    std::filesystem::create_directory(File(""));
    std::ofstream(File("tokens")) << "ann " << kToken << '\n';
    for (const std::string name : {"ca", "stranger", "server", "ann", "bob"}) {
      const std::string command = absl::Substitute(
          "cd '$0' && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
          "-subj /CN=$1 -addext subjectAltName=IP:127.0.0.1 -keyout $1.key -out $1.pem $2 2>log",
          File(""), name, name == "ca" || name == "stranger" ? "" : "-CA ca.pem -CAkey ca.key");
      // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread handles signals or children.
      ASSERT_EQ(std::system(command.c_str()), 0) << command;
    }
  }
  static void TearDownTestSuite() { std::filesystem::remove_all(File("")); }

  static std::string File(absl::string_view name) {
    return absl::StrCat(::testing::TempDir(), "credentials-", getpid(), "/", name);
  }

  static std::vector<std::string> TlsFlagsAnd(const std::string& flag, absl::string_view file) {
    return {"--tls-cert", File("server.pem"), "--tls-key", File("server.key"), flag, File(file)};
  }
};

TEST_F(ClientAccessTest, ATokenGetsInOverTlsToAServerThatIsTrusted) {
  const ServerProcess server(TlsFlagsAnd("--token-file", "tokens"));
  const auto put = [&](const client::ConnectOptions& options) {
    return Client(server.address(), options).Put(Bytes(1));
  };
  const Client gpu(server.address(), {.token = kToken, .tls_ca = File("ca.pem")});
  const Array over_several_connections = Bytes(9 << 20);

  EXPECT_TRUE(Must(gpu.Download(Must(gpu.Put(over_several_connections)))).bytes ==
              over_several_connections.bytes);
  EXPECT_THAT(put({.tls_ca = File("ca.pem")}), FailsWith(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(put({.token = "guess", .tls_ca = File("ca.pem")}),
              FailsWith(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(put({.token = kToken, .tls_ca = File("stranger.pem")}),
              FailsWith(StatusCode::kUnavailable, server.address()));
  EXPECT_THAT(put({.token = kToken, .tls = true}), FailsWith(StatusCode::kUnavailable, ""));
  EXPECT_THAT(put({.token = kToken}), FailsWith(StatusCode::kUnavailable, ""));
}

TEST_F(ClientAccessTest, ACertificateGetsInAndOwnsWhatItStores) {
  const ServerProcess server(TlsFlagsAnd("--tls-client-ca", "ca.pem"));
  const auto as = [&](const std::string& name) {
    return Client(server.address(), {.tls_ca = File("ca.pem"),
                                     .tls_cert = File(name + ".pem"),
                                     .tls_key = File(name + ".key")});
  };
  const StoredTensor stored = Must(as("ann").Put(Bytes(1)));

  EXPECT_THAT(as("ann").Download(stored), IsOk());
  EXPECT_THAT(as("bob").Download(stored), FailsWith(StatusCode::kNotFound, ""));
  EXPECT_THAT(as("stranger").Info(), FailsWith(StatusCode::kUnavailable, ""));
  EXPECT_THAT(Client(server.address(), {.tls_ca = File("ca.pem")}).Info(),
              FailsWith(StatusCode::kUnavailable, ""));
}

TEST_F(ClientAccessTest, ATokenGoesInClearToLoopbackAndNowhereElse) {
  const ServerProcess server({"--token-file", File("tokens")});
  const std::string port = server.address().substr(server.address().rfind(':'));
  const auto put = [](const std::string& address) {
    return Client(address, {.token = kToken}).Put(Bytes(1));
  };

  EXPECT_THAT(put(server.address()), IsOk());
  // That address would reach the server, but is not known to be this machine's.
  EXPECT_THAT(put("0.0.0.0" + port), IsInvalid("unencrypted"));
  EXPECT_THAT(put(server.address() + ",0.0.0.0" + port), IsInvalid("unencrypted"));
}

TEST(ClientConnection, RefusesMistakenOptionsBeforeItConnects) {
  const auto info = [](const client::ConnectOptions& options) {
    return Client("127.0.0.1:0", options).Info();
  };
  const auto headers = [] { return std::map<std::string, std::string>{{"x-request-id", "a\nb"}}; };

  EXPECT_THAT(info({.token = "a\nb"}), IsInvalid("printable"));
  EXPECT_THAT(info({.headers = headers}), IsInvalid("printable"));
  EXPECT_THAT(info({.tls_ca = "/absent.pem"}), IsInvalid("/absent.pem"));
  EXPECT_THAT(info({.tls_key = "key.pem"}), IsInvalid("go together"));
  for (const char* address : {"127.0.0.1:0,", "127.0.0.1", "http://127.0.0.1:0"}) {
    EXPECT_THAT(Client(address).Info(), IsInvalid("HOST:PORT"));
  }
}

TEST(ClientConnection, WaitsAsHintedUntilThereIsRoomOrItsTimeIsUp) {
  const ServerProcess server({"--devices", "cpu", "--host-memory", "24MiB"});
  const Client gpu(server.address());
  const Array block = Bytes(14 << 20);
  const auto refusals = [&] {
    return server.Metrics().Sum("headrace_request_duration_seconds_count",
                                {R"(code="RESOURCE_EXHAUSTED")"});
  };
  // The server gives hints only while it has work.
  const std::jthread busy([&](const std::stop_token& stop) {
    gpu.Solve({.shape = {8, 8}}, 1.0, {.sweeps = int64_t{1} << 60}, {.stop = stop}).IgnoreError();
  });
  const StoredTensor in_the_way = Must(gpu.Put(block));
  const Client other(server.address(), {.connections = 1});

  auto waiting = std::async([&] { return other.Put(block); });
  while (refusals() < 2 &&
         waiting.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
  }
  EXPECT_THAT(other.Put(block, {.timeout = absl::Seconds(1)}).status().code(),
              ::testing::AnyOf(StatusCode::kResourceExhausted, StatusCode::kDeadlineExceeded));
  in_the_way.Free();
  EXPECT_THAT(waiting.get(), IsOk());
}

TEST(ClientConnection, FindsARestartedServerWithItsFirstCall) {
  std::optional<ServerProcess> server(std::in_place);
  const std::vector<std::string> same_port = {"--listen", server->address()};
  const Client gpu(server->address());
  const StoredTensor stored = Must(gpu.Put(Bytes(1)));

  Kill(*server);
  server.emplace(same_port);
  EXPECT_THAT(gpu.Download(stored), FailsWith(StatusCode::kNotFound, "restart"));

  Kill(*server);
  EXPECT_THAT(gpu.Info(), FailsWith(StatusCode::kUnavailable, server->address()));
  server.emplace(same_port);
  EXPECT_THAT(gpu.Download(Must(gpu.Put(Bytes(1)))), IsOk());
}

}  // namespace
}  // namespace headrace::testing
