#include "server/probe.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <fstream>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "kernels/core/status.h"
#include "wire/byte_buffer.h"

namespace headrace {
namespace {

namespace tls = grpc::experimental;

constexpr absl::Duration kTimeout = absl::Seconds(4);
constexpr absl::string_view kServing = "\x08\x01";  // A HealthCheckResponse with status SERVING.

std::string Contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string LocalAddress(absl::string_view listen) {
  if (absl::ConsumePrefix(&listen, "0.0.0.0:") || absl::ConsumePrefix(&listen, "[::]:")) {
    return absl::StrCat("127.0.0.1:", listen);
  }
  return std::string(listen);
}

// The server's certificate goes unchecked: the probe sends no secret, and must pass although the
// certificate names no local address, or has been renewed on disk since the server read it.
std::shared_ptr<grpc::ChannelCredentials> Credentials(const Flags& flags) {
  const AccessFiles& access = flags.access;
  if (access.tls_cert.empty()) return grpc::InsecureChannelCredentials();
  const bool own = flags.probe_cert.empty();
  const tls::IdentityKeyCertPair identity = {Contents(own ? access.tls_key : flags.probe_key),
                                             Contents(own ? access.tls_cert : flags.probe_cert)};
  tls::TlsChannelCredentialsOptions options;
  // gRPC insists on some root, even one that it will not use.
  options.set_certificate_provider(std::make_shared<tls::StaticDataCertificateProvider>(
      Contents(access.tls_cert), std::vector{identity}));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_verify_server_certs(false);
  options.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  options.set_check_call_host(false);
  return tls::TlsCredentials(options);
}

}  // namespace

absl::Status Probe(const Flags& flags) {
  const std::string address = LocalAddress(flags.listen);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(address, Credentials(flags), arguments));
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + kTimeout));

  grpc::CompletionQueue events;
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call = stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check",
                                          wire::ToByteBuffer(absl::Cord()), &events);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  std::pair<void*, bool> event;
  events.Next(&event.first, &event.second);

  RETURN_IF_ERROR(Within(absl::StrCat("no answer from ", address), wire::FromGrpcStatus(status)));
  if (wire::TakeCord(reply) == kServing) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the server at ", address, " is draining"));
}

}  // namespace headrace
