// A lookup with scattered keys, in three passes. Only NVRTC compiles this file.
//
// Fetched one by one, each element costs a trip to memory for a line that is mostly thrown away. So
// the first pass sorts each tile of keys by the window of the source that they point into. The
// second turns keys into results window by window, so that the L2 cache fetches each line once. The
// third puts each tile back in order. That adds 20 bytes of traffic for each 4-byte result.
//
// Every tile decides for itself. One whose keys are sorted, clustered or drawn from few values is
// computed directly in the first pass, and the others find nothing to do.
#pragma once

#include "kernels/cuda/gather/kernel.cuh"

namespace headrace::gather {

template <typename Code>
struct Binning {
  using Index = typename Code::Index;
  using Key = typename Code::Key;
  using Result = typename Code::Result;

  union Slot {
    int key;
    Result result;
  };
  static constexpr int kTile = kTileBytes / sizeof(Slot);
  static constexpr int kKeys = kTile / kTileThreads;  // For each thread.
  static_assert(sizeof(Slot) == SlotBytes(sizeof(Result)) && kKeys % Code::kPoints == 0);

  static int BinOf(Key key, const Bins& bins) {
    const unsigned place = FromEnd(static_cast<int>(key), bins.extent);
    return Minimum<unsigned>(place >> bins.window_shift, bins.count - 1);
  }

  // Whether the block's keys jump between windows, and seldom come back to the same line.
  static bool AreScattered(const Key (&keys)[kKeys], const Bins& bins, int* table) {
    const int bin = BinOf(keys[0], bins);
    if (__syncthreads_count(bin != __shfl_up_sync(~0U, bin, 1)) < kTileThreads / 3) return false;
    bool fit = true;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      fit &= static_cast<Key>(static_cast<int>(keys[i])) == keys[i];
      table[i * kTileThreads + threadIdx.x] = -1;
    }
    if (!__syncthreads_and(fit)) return false;
    // Half of the keys go into a hash table, and the other half look for themselves in it.
    const auto line = [&](int i) { return static_cast<int>(static_cast<unsigned>(keys[i]) / 8); };
    const auto entry = [&](int i) { return table + __umulhi(line(i) * 0x9e3779b1U, kTile); };
#pragma unroll
    for (int i = 0; i < kKeys; i += 2) atomicExch(entry(i), line(i));
    __syncthreads();
    bool repeats = false;
#pragma unroll
    for (int i = 1; i < kKeys; i += 2) repeats |= *entry(i) == line(i);
    return __syncthreads_count(repeats) < kKeys * kKeys / 8;
  }

  // The sum of `value` over the threads before this one.
  static int SumBefore(int value) {
    __shared__ int warp_sums[kTileThreads / 32];
    int sum = value;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const int before = __shfl_up_sync(~0U, sum, distance);
      if (threadIdx.x % 32 >= distance) sum += before;
    }
    if (threadIdx.x % 32 == 31) warp_sums[threadIdx.x / 32] = sum;
    __syncthreads();
#pragma unroll 1
    for (int warp = 0; warp < threadIdx.x / 32; ++warp) sum += warp_sums[warp];
    return sum - value;
  }

  static void MapDirectly(const Job& job, Index first, Key (&keys)[kKeys]) {
    Failure failure;
#pragma unroll 1
    for (int done = 0; done < kKeys && first < job.last; done += Code::kPoints) {
      Code code;
#pragma unroll
      for (int i = 0; i < Code::kPoints; ++i) {
        code.key[i] = first + i * kTileThreads < job.last ? keys[i] : keys[0];
      }
      MapPositions<Code, Index>(code, job, first, kTileThreads, job.last, failure);
#pragma unroll
      for (int i = Code::kPoints; i < kKeys; ++i) keys[i - Code::kPoints] = keys[i];
      first += Code::kPoints * kTileThreads;
    }
    Offer(job, failure);
  }

  // A tile that is cut short by the end of the job is never binned.
  static void Sort(const Job& job, const Bins& bins) {
    __shared__ int tile[kTile];
    __shared__ int starts[kMaxBins];
    const Index base = Index(blockIdx.x) * kTile;
    const Index first = job.first + base + threadIdx.x;
    Key keys[kKeys];
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const Index position = Minimum<Index>(first + i * kTileThreads, job.last - 1);
      keys[i] = Load<Key, 1>(job.words()[Code::kKeyWord], position).lane[0];
    }
    starts[threadIdx.x] = 0;
    const bool binned = job.first + base + kTile <= job.last && AreScattered(keys, bins, tile);
    if (threadIdx.x == 0) bins.binned[blockIdx.x] = binned;
    if (!binned) return MapDirectly(job, first, keys);
    if (threadIdx.x == 0) bins.progress->any_binned = true;

    int slots[kKeys];
#pragma unroll
    for (int i = 0; i < kKeys; ++i) slots[i] = atomicAdd(&starts[BinOf(keys[i], bins)], 1);
    __syncthreads();
    const int start = starts[threadIdx.x] = SumBefore(starts[threadIdx.x]);
    if (threadIdx.x < bins.count) bins.starts[threadIdx.x * bins.tiles + blockIdx.x] = start;
    if (threadIdx.x == 0) bins.starts[bins.count * bins.tiles + blockIdx.x] = kTile;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kKeys; ++i) tile[slots[i] += starts[BinOf(keys[i], bins)]] = keys[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int slot = i * kTileThreads + threadIdx.x;
      static_cast<Slot*>(bins.slots)[base + slot].key = tile[slot];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kKeys; ++i) tile[slots[i]] = i * kTileThreads + threadIdx.x;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int slot = i * kTileThreads + threadIdx.x;
      bins.origins[base + slot] = tile[slot];
    }
  }

  // Turns the keys in slots `team` apart from `first` into results.
  static void Fetch(const Job& job, const Bins& bins, Index base, int first, int end, int team) {
    Slot* const slots = static_cast<Slot*>(bins.slots) + base;
    const auto slot = [&](int i) { return first + i * team < end ? first + i * team : first; };
    Code code;
#pragma unroll
    for (int i = 0; i < Code::kPoints; ++i) {
      code.key[i] = static_cast<Key>(__ldcs(&slots[slot(i)].key));
      code.point[i] = 0;
    }
    // Only a failure needs its position, so the origins are read for a second try.
#pragma unroll 1
    for (bool placed = false;; placed = true) {
      Failure failure;
      code.Evaluate(job.words(), failure);
      if (placed) Offer(job, failure);
      if (placed || !failure.found()) break;
#pragma unroll
      for (int i = 0; i < Code::kPoints; ++i) {
        code.point[i] = job.first + base + bins.origins[base + slot(i)];
      }
    }
#pragma unroll
    for (int i = 0; i < Code::kPoints; ++i) {
      if (first + i * team < end) slots[first + i * team].result = code.result0[i].lane[0];
    }
  }

  // Blocks draw tickets for their work, or they would drift apart into different windows.
  static void Visit(const Job& job, const Bins& bins) {
    __shared__ int tickets[2];
    if (!bins.progress->any_binned) return;
    const int team = 1 << bins.team_shift;
    const int member = threadIdx.x & (team - 1);
    const int teams = kThreads >> bins.team_shift;
    const int parts = bins.count * bins.tiles;
    for (int ticket = blockIdx.x, turn = 0; ticket * teams < parts; turn ^= 1) {
      const int next = threadIdx.x == 0 ? atomicAdd(&bins.progress->tickets, 1) : 0;
      const int part = ticket * teams + (threadIdx.x >> bins.team_shift);
      if (part < parts && bins.binned[part % bins.tiles]) {
        const Index base = Index(part % bins.tiles) * kTile;
        const int end = bins.starts[part + bins.tiles];
        for (int first = bins.starts[part] + member; first < end; first += Code::kPoints * team) {
          Fetch(job, bins, base, first, end, team);
        }
      }
      if (threadIdx.x == 0) tickets[turn] = gridDim.x + next;
      __syncthreads();
      ticket = tickets[turn];
    }
  }

  static void Restore(const Job& job, const Bins& bins) {
    __shared__ Result results[kTile];
    if (!bins.progress->any_binned) return;
    for (int tile = blockIdx.x; tile < bins.tiles; tile += gridDim.x) {
      if (!bins.binned[tile]) continue;
      const Index first = Index(tile) * kTile + threadIdx.x;
#pragma unroll
      for (int i = 0; i < kKeys; ++i) {
        const Index slot = first + i * kTileThreads;
        results[bins.origins[slot]] = static_cast<const Slot*>(bins.slots)[slot].result;
      }
      __syncthreads();
      Result* const output = reinterpret_cast<Result*>(job.words()[0]) + job.first + first;
#pragma unroll
      for (int i = 0; i < kKeys; ++i) {
        output[i * kTileThreads] = results[i * kTileThreads + threadIdx.x];
      }
      __syncthreads();
    }
  }
};

}  // namespace headrace::gather
