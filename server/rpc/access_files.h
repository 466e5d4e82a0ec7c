#pragma once

#include <string>

namespace headrace {

// The files that say who may call. Each path may be empty.
struct AccessFiles {
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
};

}  // namespace headrace
