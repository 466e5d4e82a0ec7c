#include <cuda/atomic>

#include "kernels/cuda/grid/kernels.h"
#include "kernels/cuda/portable.cuh"
#include "kernels/solve/grid/assembly_kernels.h"
#include "kernels/solve/grid/coarsening_kernels.h"
#include "kernels/solve/grid/null_space_kernels.h"

namespace headrace::cuda {
namespace {

struct Atomics {
  using Reference = ::cuda::atomic_ref<int, ::cuda::thread_scope_device>;
  static constexpr auto kRelaxed = ::cuda::memory_order_relaxed;

  HR_PORTABLE static int Load(int& at) { return Reference(at).load(kRelaxed); }
  HR_PORTABLE static void Store(int& at, int value) { Reference(at).store(value, kRelaxed); }
  HR_PORTABLE static bool Replace(int& at, int expected, int value) {
    return Reference(at).compare_exchange_strong(expected, value, kRelaxed);
  }
};

template <typename Kernel>
absl::Status LaunchWithAtomics(Stream& stream, const Kernel& kernel) {
  return LaunchPortable(stream, grid::WithAtomics<Kernel, Atomics>{kernel});
}

}  // namespace

void AddGridSetup(Registry& registry) {
  registry.AddKernel<grid::JoinTrees>(LaunchWithAtomics<grid::JoinTrees>);
  registry.AddKernel<grid::LabelCells>(LaunchWithAtomics<grid::LabelCells>);
  AddPortable(registry, KernelList<grid::AssemblyKernels, grid::CoarseningKernels,
                                   grid::NullSpaceKernels, grid::RegionKernels>{});
}

}  // namespace headrace::cuda
