// The method that stores a tensor from a stream of chunks.
#pragma once

#include "server/ops/call.h"

namespace headrace {

absl::Status Upload(Services& services, const std::shared_ptr<Call>& call,
                    const absl::Cord& request);

}  // namespace headrace
