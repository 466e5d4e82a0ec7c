#include "server/rpc/access.h"

#include <grpcpp/security/auth_context.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace headrace {
namespace {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return Invalid("cannot read ", path);
  return std::string(std::istreambuf_iterator<char>(file), {});
}

// gRPC would only log such mistakes, and then fail every handshake.
absl::Status CheckTlsFiles(const AccessFiles& files) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls(SSL_CTX_new(TLS_server_method()),
                                                              SSL_CTX_free);
  SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(tls.get(), files.tls_cert.c_str()) != 1) {
    return Invalid(files.tls_cert, " holds no certificate in PEM");
  }
  if (SSL_CTX_use_PrivateKey_file(tls.get(), files.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    return Invalid(files.tls_key, " is not the unencrypted PEM key of ", files.tls_cert);
  }
  if (!files.tls_client_ca.empty() &&
      SSL_CTX_load_verify_locations(tls.get(), files.tls_client_ca.c_str(), nullptr) != 1) {
    return Invalid(files.tls_client_ca, " holds no certificate in PEM");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Access> Access::Load(const AccessFiles& files) {
  Access access;
  if (!files.tls_cert.empty()) RETURN_IF_ERROR(access.LoadTls(files));
  if (!files.token_file.empty()) RETURN_IF_ERROR(access.LoadTokens(files.token_file));
  return access;
}

absl::Status Access::LoadTls(const AccessFiles& files) {
  certifies_clients_ = !files.tls_client_ca.empty();
  grpc::SslServerCredentialsOptions options(
      certifies_clients_ ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                         : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  auto& pair = options.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(pair.cert_chain, ReadFile(files.tls_cert));
  ASSIGN_OR_RETURN(pair.private_key, ReadFile(files.tls_key));
  if (certifies_clients_) {
    ASSIGN_OR_RETURN(options.pem_root_certs, ReadFile(files.tls_client_ca));
  }
  RETURN_IF_ERROR(CheckTlsFiles(files));
  credentials_ = grpc::SslServerCredentials(options);
  return absl::OkStatus();
}

absl::Status Access::LoadTokens(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    const std::string where = absl::StrCat(path, ", line ", ++number, ": ");
    const std::vector<absl::string_view> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0][0] == '#') continue;
    if (words.size() != 2 || !std::ranges::all_of(words[1], absl::ascii_isgraph)) {
      return Invalid(where, "expected a name, a space and a token in printable ASCII");
    }
    const Digest digest = DigestOf(words[1]);
    if (std::ranges::count(tokens_, digest, &Token::digest) > 0) {
      return Invalid(where, "an earlier line has the same token");
    }
    tokens_.push_back({std::string(words[0]), digest});
  }
  return tokens_.empty() ? Invalid(path, " holds no token") : absl::OkStatus();
}

Access::Digest Access::DigestOf(absl::string_view token) {
  Digest digest = {};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::StatusOr<std::string> Access::NameOf(const grpc::ServerContextBase& context) const {
  if (tokens_.empty()) {
    if (!certifies_clients_) return "";
    // Every name in the certificate counts, since two callers may well share one of them.
    std::string name;
    const auto peer = context.auth_context();
    for (const char* property : {GRPC_X509_SUBJECT_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
      for (const grpc::string_ref& value : peer->FindPropertyValues(property)) {
        absl::StrAppend(&name, value.size(), ":", absl::string_view(value.data(), value.size()));
      }
    }
    if (name.empty()) return absl::UnauthenticatedError("the client's certificate names nobody");
    return name;
  }
  constexpr absl::string_view kScheme = "Bearer ";
  const auto found = context.client_metadata().find("authorization");
  const absl::string_view header =
      found == context.client_metadata().end()
          ? ""
          : absl::string_view(found->second.data(), found->second.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token, as 'authorization: Bearer TOKEN'");
  }
  const Digest digest = DigestOf(header.substr(kScheme.size()));
  const Token* match = nullptr;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0) match = &token;
  }
  if (match == nullptr) return absl::UnauthenticatedError("the token is not one of this server's");
  return match->name;
}

absl::StatusOr<Caller> Access::Identify(const grpc::ServerContextBase& context) const {
  ASSIGN_OR_RETURN(std::string name, NameOf(context));
  const absl::Hash<std::string> hash;
  const uint64_t connection = hash(context.peer());
  const uint64_t turn = name.empty() ? connection : hash(name);
  return Caller{std::move(name), connection, turn};
}

}  // namespace headrace
