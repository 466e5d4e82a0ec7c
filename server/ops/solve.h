// The methods that belong to solves alone.
#pragma once

#include "server/ops/call.h"

namespace headrace {

absl::Status WatchSolve(Services& services, const std::shared_ptr<Call>& call,
                        const absl::Cord& request);
absl::Status StoreOperator(Services& services, const std::shared_ptr<Call>& call,
                           const absl::Cord& request);

}  // namespace headrace
