// Compiling CUDA source at run time. Needs no GPU.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace headrace::cuda {

// Machine code for sm_`architecture`, with no fused multiply-adds. Loads NVRTC on first use.
absl::StatusOr<std::string> CompileToCubin(const std::string& source, int architecture,
                                           absl::Duration time_limit);

// Spares the first real compilation the loading of NVRTC. If that fails, the real one says so.
void WarmUpCompiler(int architecture);

}  // namespace headrace::cuda
