// How much of the host's memory the server may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"

namespace headrace {

// The least of the machine's memory and the limits of this process's cgroups, as `root` shows them.
int64_t AllowedHostBytes(const std::filesystem::path& root = "/");

// `asked`, unless that is more than `allowed`. The default leaves room for what the budget does not
// count: gRPC's buffers, pinned memory and the compiler.
absl::StatusOr<int64_t> ChooseHostBytes(std::optional<int64_t> asked, int64_t allowed);

}  // namespace headrace
