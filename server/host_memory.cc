#include "server/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/str_split.h"
#include "kernels/backend/budget.h"
#include "kernels/core/status.h"

namespace headrace {

int64_t AllowedHostBytes(const std::filesystem::path& root) {
  int64_t allowed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "0::/path" under version 2, and "4:memory:/path" under version 1.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* const file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    for (auto group = std::filesystem::path(fields[2]).relative_path();;
         group = group.parent_path()) {
      int64_t limit = 0;  // "max" does not parse.
      if (std::ifstream(root / "sys/fs/cgroup" / fields[1] / group / file) >> limit) {
        allowed = std::min(allowed, limit);
      }
      if (group.empty()) break;
    }
  }
  return allowed;
}

absl::StatusOr<int64_t> ChooseHostBytes(std::optional<int64_t> asked, int64_t allowed) {
  if (asked <= allowed) return asked.value_or(std::min(int64_t{8} << 30, allowed / 5 * 2));
  return Invalid("--host-memory is ", FormatBytes(*asked), ", but this process may have only ",
                 FormatBytes(allowed));
}

}  // namespace headrace
