#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>

#include "absl/strings/str_cat.h"
#include "server/grpc_log/adopt.h"
#include "server/telemetry/log.h"

namespace headrace {

void AdoptGrpcLog() {
  // Protobuf complains, unbuffered, of each request with bad UTF-8. The caller is told anyway.
  google::protobuf::SetLogHandler(nullptr);
  gpr_set_log_function([](gpr_log_func_args* line) {
    constexpr size_t kLongestLine = 1000;
    Log(line->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kWarning : LogLevel::kInfo,
        absl::StrCat("gRPC: ", absl::string_view(line->message).substr(0, kLongestLine)));
  });
}

}  // namespace headrace
