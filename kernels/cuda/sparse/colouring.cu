// First-fit colours and dependency levels without barriers, equal to those of the serial loop.
//
// A row is queued once its last earlier neighbour has a group, and a warp takes each place in the
// queue. A warp may wait for its place to be filled, but never in vain: places are taken in order,
// so every filled one is with a warp that runs, and while rows remain, the earliest is queued.
// When time is up, each warp gives up a place, and the next launch goes on from the first of those.
#include <algorithm>
#include <cuda/atomic>

#include "kernels/core/tensor_type.h"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/warp.cuh"
#include "kernels/solve/sparse/colouring.h"

namespace headrace::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int kBlocksPerMultiprocessor = 4;
constexpr int32_t kNoRow = -1;
constexpr int64_t kSliceCycles = 10'000'000;

using Shared = ::cuda::atomic_ref<int32_t, ::cuda::thread_scope_device>;

struct Queue {
  static constexpr int32_t kServed = -1;

  int32_t* taken;  // By this launch.
  int32_t* filled;
  int32_t* places;   // One more than the row in each, 0 until then, and kServed afterwards.
  int32_t* waiting;  // For each row, its earlier neighbours that have no group yet.

  __device__ void Push(int32_t row) const {
    Shared(places[atomicAdd(filled, 1)]).store(row + 1, ::cuda::memory_order_relaxed);
  }

  // For one lane. kNoRow once there is nothing more to do before `deadline`.
  __device__ int32_t Pop(const AssignGroups& assign, int64_t deadline) const {
    AssignGroups::Result& result = *assign.result;
    int32_t left = assign.left - atomicAdd(taken, 1);
    for (unsigned polls = 1; left > 0; ++polls) {
      if (clock64() > deadline) {
        atomicMax(&result.left, left);
        break;
      }
      Shared place(places[assign.graph.size - left]);
      const int32_t held = place.load(::cuda::memory_order_acquire);
      if (held > 0) {
        place.store(kServed, ::cuda::memory_order_relaxed);
        return held - 1;
      }
      if (held == kServed) left = assign.left - atomicAdd(taken, 1);
      if (polls % 16 == 0 && Shared(result.too_deep).load(::cuda::memory_order_relaxed)) break;
    }
    return kNoRow;
  }
};

__global__ void __launch_bounds__(kWarps* kWarpLanes)
    QueueFreeRows(const __grid_constant__ Graph graph, const Queue queue) {
  const auto row = static_cast<int32_t>(blockIdx.x * kWarps + threadIdx.y);
  if (row >= graph.size) return;
  int32_t count = 0;
  graph.ForEachNeighbour</*kEarlier=*/true>(row, Lane(), kWarpLanes, [&](int32_t) { ++count; });
  count = OverWarp(count, [](int32_t a, int32_t b) { return a + b; });
  if (Lane() != 0) return;
  queue.waiting[row] = count;
  if (count == 0) queue.Push(row);
}

struct Choice {
  int32_t depth;
  int32_t group;
};

// Looks for a free colour among 1024 at a time, which are bits of `taken`, a word for each lane.
__device__ Choice Choose(const AssignGroups& assign, int32_t row, uint32_t* taken) {
  constexpr uint32_t kColours = 32 * kWarpLanes;
  for (int32_t first = 0;; first += kColours) {
    taken[Lane()] = 0;
    __syncwarp();
    int32_t depth = 0;
    assign.graph.ForEachNeighbour</*kEarlier=*/true>(row, Lane(), kWarpLanes, [&](int32_t other) {
      depth = max(depth, __ldcg(assign.depths + other) + 1);
      const auto bit = static_cast<uint32_t>(__ldcg(assign.groups + other) - first);
      if (bit < kColours) atomicOr(taken + bit / 32, 1U << bit % 32);
    });
    depth = OverWarp(depth, [](int32_t a, int32_t b) { return max(a, b); });
    if (assign.ordering == Ordering::kNatural) return {depth, depth};
    __syncwarp();
    const uint32_t free = ~taken[Lane()];
    const int32_t lowest = OverWarp(free == 0 ? INT32_MAX : first + 32 * Lane() + __ffs(free) - 1,
                                    [](int32_t a, int32_t b) { return min(a, b); });
    if (lowest != INT32_MAX) return {depth, lowest};
  }
}

__global__ void __launch_bounds__(kWarps* kWarpLanes)
    AssignQueuedRows(const __grid_constant__ AssignGroups assign, const Queue queue) {
  __shared__ uint32_t taken[kWarps][kWarpLanes];
  const int64_t deadline = clock64() + kSliceCycles;
  int32_t last_group = 0;
  while (true) {
    const int32_t row =
        __shfl_sync(kWholeWarp, Lane() == 0 ? queue.Pop(assign, deadline) : kNoRow, 0);
    if (row == kNoRow) break;
    const auto [depth, group] = Choose(assign, row, taken[threadIdx.y]);
    if (depth > assign.deepest) {
      Shared(assign.result->too_deep).store(1, ::cuda::memory_order_relaxed);
      break;
    }
    last_group = max(last_group, group);
    if (Lane() == 0) {
      assign.depths[row] = depth;
      assign.groups[row] = group;
    }
    __syncwarp();
    __threadfence();
    assign.graph.ForEachNeighbour</*kEarlier=*/false>(row, Lane(), kWarpLanes, [&](int32_t other) {
      if (atomicSub(queue.waiting + other, 1) != 1) return;
      __threadfence();
      queue.Push(other);
    });
  }
  if (Lane() == 0 && last_group > 0) atomicMax(&assign.result->last_group, last_group);
}

absl::Status LaunchAssignGroups(Stream& stream, const AssignGroups& assign) {
  const int64_t rows = assign.graph.size;
  // The two busy counters lie in different lines of the cache.
  int32_t* const counters = assign.notes + 2 * rows;
  const Queue queue = {counters + AssignGroups::kSpareNotes / 2,
                       counters + AssignGroups::kSpareNotes - 1, assign.notes, assign.notes + rows};
  const dim3 threads(kWarpLanes, kWarps);
  const int64_t blocks = CeilDiv(rows, kWarps);
  const int64_t resident = int64_t{GpuOf(stream).multiprocessors} * kBlocksPerMultiprocessor;
  stream.Zero(queue.taken, sizeof(int32_t));
  if (assign.left == rows) {
    stream.Zero(assign.notes, (2 * rows + AssignGroups::kSpareNotes) * int64_t{sizeof(int32_t)});
    QueueFreeRows<<<blocks, threads, 0, Handle(stream)>>>(assign.graph, queue);
    RETURN_IF_ERROR(LaunchStatus());
  }
  AssignQueuedRows<<<std::min(blocks, resident), threads, 0, Handle(stream)>>>(assign, queue);
  return LaunchStatus();
}

}  // namespace

void AddColouring(Registry& registry) { registry.AddKernel<AssignGroups>(LaunchAssignGroups); }

}  // namespace headrace::cuda
