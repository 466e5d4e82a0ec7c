#include <atomic>

#include "kernels/cpu/grid/stencil_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/portable.h"
#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/coarsening_kernels.h"
#include "kernels/solve/grid/krylov_kernels.h"
#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::cpu {
namespace {

struct Atomics {
  static int Load(int& at) { return std::atomic_ref(at).load(std::memory_order_relaxed); }
  static void Store(int& at, int value) {
    std::atomic_ref(at).store(value, std::memory_order_relaxed);
  }
  static bool Replace(int& at, int expected, int value) {
    return std::atomic_ref(at).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  }
};

template <typename Kernel>
using WithAtomics = grid::WithAtomics<Kernel, Atomics>;

}  // namespace

void AddGrid(Registry& registry) {
  AddPortable(registry,
              KernelList<grid::AssemblyKernels, grid::CoarseningKernels, grid::KrylovKernels,
                         grid::NullSpaceKernels, grid::RegionKernels>{});
  AddPortable<WithAtomics>(registry, KernelList<grid::JoinTrees, grid::LabelCells>{});
  AddStencilLoops(registry);
}

}  // namespace headrace::cpu
