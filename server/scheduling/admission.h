// What a call holds from its admission until its reply has gone.
#pragma once

#include "kernels/backend/budget.h"
#include "kernels/core/status.h"
#include "server/scheduling/load_shedder.h"

namespace headrace {

// `reclaimable` bytes count as free too.
inline LoadShedder::Share ShareOf(const Budget& budget, int64_t bytes, int64_t reclaimable = 0) {
  const auto limit = static_cast<double>(budget.limit_bytes());
  return {static_cast<double>(bytes) / limit,
          static_cast<double>(budget.free_bytes() + reclaimable) / limit};
}

struct Admission {
  static absl::StatusOr<Admission> Of(uint64_t caller, int64_t host_bytes,
                                      LoadShedder::Shares shares, Budget& host,
                                      LoadShedder& shedder, absl::Time now) {
    // What can never fit must not be told to come back.
    if (host_bytes > host.limit_bytes()) return host.Reserve(host_bytes).status();
    Admission admission;
    ASSIGN_OR_RETURN(admission.pass, shedder.Enter(caller, shares, now));
    ASSIGN_OR_RETURN(admission.host_room, host.Reserve(host_bytes));
    return admission;
  }

  LoadShedder::Pass pass;
  Reservation host_room;  // For the plans, inline inputs and fetched outputs.
};

}  // namespace headrace
