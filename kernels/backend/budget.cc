#include "kernels/backend/budget.h"

#include "absl/strings/str_format.h"
#include "kernels/core/status.h"

namespace headrace {

absl::StatusOr<Reservation> Budget::Reserve(int64_t bytes, int64_t headroom) {
  const int64_t limit = limit_bytes_ - headroom;
  int64_t used = used_bytes();
  while (bytes <= limit - used) {
    if (used_bytes_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed)) {
      return Reservation(this, bytes);
    }
  }
  const std::string need = absl::StrCat("this needs ", FormatBytes(bytes), " of ", name_);
  if (bytes > limit) {
    return OverLimit(need, ", and the limit is ", FormatBytes(limit));
  }
  return Shortage(absl::StrCat(need, ", and only ", FormatBytes(std::max<int64_t>(limit - used, 0)),
                               " of ", FormatBytes(limit),
                               " is free until calls finish or tensors are freed"));
}

std::string FormatBytes(int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (amount < 1024) return absl::StrFormat("%.4g %s", amount, unit);
    amount /= 1024;
  }
  return absl::StrFormat("%.4g TiB", amount);
}

}  // namespace headrace
