// The health check of a container: headrace-server --probe.
#pragma once

#include "absl/status/status.h"
#include "server/flags.h"

namespace headrace {

// OK if the server that `flags` describe accepts a new connection and says that it is serving.
absl::Status Probe(const Flags& flags);

}  // namespace headrace
