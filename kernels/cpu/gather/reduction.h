// Reductions on the CPU.
#pragma once

#include "kernels/gather/program.h"

namespace headrace::cpu {

// How many of the job's units are best not shared out between threads.
int64_t UnitsTogether(const gather::Stage& stage, const gather::Job& job);

// Does the job's units from `first` up to `last`.
void ReduceUnits(const gather::Stage& stage, const gather::Job& job, int64_t first, int64_t last);

}  // namespace headrace::cpu
