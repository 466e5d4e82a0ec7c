#pragma once

#include <cstdlib>

namespace headrace::testing {

// Whether finding no GPU is a failure, and no reason to skip.
inline bool GpuIsRequired() {
  return std::getenv("HEADRACE_REQUIRE_GPU") != nullptr;  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace headrace::testing
