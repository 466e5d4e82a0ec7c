// Spreading a loop over the cores.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace headrace::cpu {

int Threads();

// Calls `body(begin, end)` on ranges that cover [0, count), and returns when all have. Up to
// `grain` iterations are not worth a second thread.
void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace headrace::cpu
