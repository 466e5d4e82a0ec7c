// The parts of AddGrid, which are compiled apart.
#pragma once

#include "kernels/cuda/kernels.h"

namespace headrace::cuda {

void AddGridSetup(Registry& registry);
void AddStripSweeps(Registry& registry);
void AddColumnSweeps(Registry& registry);
void AddTileSweeps(Registry& registry);
void AddFusedLegs(Registry& registry);
void AddCycleTail(Registry& registry);

}  // namespace headrace::cuda
