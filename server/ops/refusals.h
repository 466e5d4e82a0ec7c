// Telling a refused caller whether to come back.
#pragma once

#include "server/ops/call.h"

namespace headrace {

// Adds a retry hint to a shortage, if memory is changing hands. On a server
// that is full and still, waiting would only delay the error.
inline absl::Status WithHintIfBusy(const Services& services, const absl::Status& status) {
  if (!IsShortage(status)) return status;
  const bool busy = services.scheduler.running() > 0 || !services.incoming.empty() ||
                    absl::Now() - services.store.last_change() < absl::Seconds(1);
  return busy ? WithRetryHint(status) : status;
}

}  // namespace headrace
