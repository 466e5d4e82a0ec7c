// Printing a program as CUDA source. Needs no GPU.
#pragma once

#include <string>
#include <vector>

#include "kernels/gather/program.h"

namespace headrace::cuda {

// It is printed from enums and integers alone.
std::string GatherSource(const gather::Program& program);

// The kernels of one stage, in the order in which they run. Each takes the table of rows, with
// blockIdx.y as the item; those of a lookup take Bins too.
std::vector<std::string> KernelNames(const gather::Program& program, int stage);

// How many positions, or steps, a thread computes at once.
int PointsAtOnce(const gather::Stage& stage);

}  // namespace headrace::cuda
