// Who may call: TLS, client certificates and bearer tokens.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "server/ops/call.h"
#include "server/rpc/access_files.h"

namespace headrace {

class Access {
 public:
  // An error names the file and the line, and never a token.
  static absl::StatusOr<Access> Load(const AccessFiles& files);

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }

  // The name beside the call's token, or else the identity in its certificate. UNAUTHENTICATED if
  // tokens are required and it has none of them.
  absl::StatusOr<Caller> Identify(const grpc::ServerContextBase& context) const;

 private:
  // Tokens are compared by their digests, so the time taken says nothing of their length.
  using Digest = std::array<unsigned char, 32>;

  struct Token {
    std::string name;
    Digest digest;
  };

  static Digest DigestOf(absl::string_view token);
  absl::Status LoadTls(const AccessFiles& files);
  absl::Status LoadTokens(const std::string& path);
  absl::StatusOr<std::string> NameOf(const grpc::ServerContextBase& context) const;

  std::shared_ptr<grpc::ServerCredentials> credentials_ = grpc::InsecureServerCredentials();
  bool certifies_clients_ = false;
  std::vector<Token> tokens_;
};

}  // namespace headrace
