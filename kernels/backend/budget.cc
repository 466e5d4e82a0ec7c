#include "kernels/backend/budget.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace headrace {

absl::StatusOr<Reservation> Budget::Reserve(int64_t bytes) {
  int64_t used = used_bytes();
  while (bytes <= limit_bytes_ - used) {
    if (used_bytes_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed)) {
      return Reservation(this, bytes);
    }
  }
  const std::string need = absl::StrCat("this needs ", FormatBytes(bytes), " of ", name_);
  if (bytes > limit_bytes_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        need, ", and the limit is ", FormatBytes(limit_bytes_), "; a retry cannot help"));
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      need, ", and ", FormatBytes(limit_bytes_ - used), " of ", FormatBytes(limit_bytes_),
      " is free; a retry can help once calls finish or tensors are freed"));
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
