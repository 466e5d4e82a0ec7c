// A pass over a matrix, with a block for each tile.
//
// It reads 12 bytes an entry (8 with narrow values), once for several systems. Threads share out a
// tile's entries whatever its rows' lengths, so loads are coalesced and all in flight at once. They
// leave the products in shared memory, where a few threads then add up each row.
//
// A tile's entries do not depend on earlier groups, so a block loads them before it waits for
// those. In a chain of groups, blocks draw their tiles in order from a counter: a block waits only
// for tiles that were drawn before its own, by blocks that therefore run.
#pragma once

#include <cuda/atomic>
#include <nv/target>

#include "kernels/cuda/portable.cuh"
#include "kernels/cuda/sparse/parts.h"
#include "kernels/cuda/sparse/tiles.h"
#include "kernels/solve/sparse/pass.h"

namespace headrace::cuda {

static_assert(kTileThreads == kPortableThreads, "SumOverBlock counts on it");

// For each tile and each share of the systems. They start as zeros.
struct TileCounters {
  int32_t drawn;  // At the first tile of a chain.
  int32_t done;   // At the first tile of a group.
};

// One launch: blockIdx.x goes over a run of tiles, and blockIdx.y over shares of the systems.
struct TileLaunch {
  const Tile* tiles;
  int32_t tile_count;
  const int32_t* group_starts;
  TileRun run;
  int32_t systems_per_block;
  TileCounters* counters;

  // For each system and tile.
  int32_t* arrivals;  // At the first piece of a row. They start as zeros.
  void* piece_sums;   // Rule::Terms.
  void* totals;       // Rule::Total.
};

template <typename Rule>
class TileWorker {
 public:
  using Terms = typename Rule::Terms;
  using Real = typename Terms::Real;
  using Products = Real[Terms::kCount][kTileEntries];

  __device__ TileWorker(const Pass<Rule>& pass, const TileLaunch& launch, Products& products)
      : pass_(pass),
        launch_(launch),
        products_(products),
        counters_(launch.counters + int64_t{launch.tile_count} * blockIdx.y) {}

  __device__ void Run() {
    const int64_t first = int64_t{launch_.systems_per_block} * blockIdx.y;
    const int64_t end = min(first + launch_.systems_per_block, pass_.systems.count);
    int64_t system = NextSystem(first, end);
    if (system == end) return;
    DrawTile();
    LoadEntries();
    LoadRow();
    // The launch may have begun before the one ahead of it ended, and lets the next do so too.
    NV_IF_TARGET(NV_PROVIDES_SM_90,
                 (cudaTriggerProgrammaticLaunchCompletion(); cudaGridDependencySynchronize();))
    for (bool waited = false; system < end; system = NextSystem(system + 1, end), waited = true) {
      const int64_t offset = system * pass_.matrix.size;
      const auto own = pass_.rule.Fetch({system, offset + row_});
      if (waited) {
        __syncthreads();
      } else if (launch_.run.chained) {
        AwaitLastGroup();
      }
      Multiply(offset);
      Terms sums = AddUpRow();
      const bool whole = tile_.pieces() == 1 || Meet(system, sums);
      const bool settles = whole && has_row_ && lane_ == 0;
      if constexpr (Reduction<Rule>) {
        typename Rule::Total total = {};
        if (settles) total = pass_.rule.Settle(offset + row_, diagonal_, own, sums);
        LeaveTotal(system, SumOverBlock(total), whole);
      } else if (settles) {
        pass_.rule.Settle(offset + row_, diagonal_, own, sums);
      }
    }
    if (launch_.run.chained) ReportDone();
  }

 private:
  using Counter = ::cuda::atomic_ref<int32_t, ::cuda::thread_scope_device>;

  __device__ static int Thread() { return static_cast<int>(threadIdx.x); }

  __device__ int64_t NextSystem(int64_t system, int64_t end) const {
    while (system < end && pass_.systems.Skips(system)) ++system;
    return system;
  }

  __device__ void DrawTile() {
    const TileRun& run = launch_.run;
    auto turn = static_cast<int32_t>(blockIdx.x);
    if (run.chained) {
      __shared__ int32_t drawn;
      if (Thread() == 0) drawn = atomicAdd(&counters_[run.first].drawn, 1);
      __syncthreads();
      turn = drawn;
    }
    index_ = run.first + (pass_.walk == Walk::kBackward ? run.count - 1 - turn : turn);
    tile_ = launch_.tiles[index_];
  }

  // Those of L come first. Each is read once, so it need not stay in the cache.
  __device__ void LoadEntries() {
    const SplitMatrix& matrix = pass_.matrix;
    const auto load = [&](const auto* values) {
#pragma unroll
      for (int i = 0; i < kEntriesPerThread; ++i) {
        const int slot = i * kTileThreads + Thread();
        const int32_t at = slot < tile_.lower.count ? tile_.lower.begin + slot
                                                    : tile_.upper.begin + slot - tile_.lower.count;
        const bool used = slot < tile_.lower.count + tile_.upper.count;
        columns_[i] = used ? __ldcs(matrix.columns + at) : -1;
        values_[i] = used ? static_cast<Real>(__ldcs(values + at)) : 0;
      }
    };
    matrix.values != nullptr ? load(matrix.values) : load(matrix.narrow_values);
  }

  // Gives each row as many lanes of a warp as there are to spare.
  __device__ void LoadRow() {
    const int shift = min(31 - __clz(kTileThreads / tile_.rows()), 5);
    lanes_ = 1 << shift;
    lane_ = Thread() & (lanes_ - 1);
    has_row_ = Thread() >> shift < tile_.rows();
    row_ = tile_.first_row + (has_row_ ? Thread() >> shift : 0);
    diagonal_ = static_cast<Real>(__ldg(pass_.matrix.diagonal + row_));
    if (Rule::kPart != Part::kUpper) lower_ = SlotsOf(pass_.matrix.lower, tile_.lower, 0);
    if (Rule::kPart != Part::kLower) {
      upper_ = SlotsOf(pass_.matrix.upper, tile_.upper, tile_.lower.count);
    }
  }

  struct Slots {
    int begin = 0;
    int end = 0;
  };

  // Where the row's products lie, if those of `range` start at `first_slot`.
  __device__ Slots SlotsOf(const int32_t* offsets, Tile::Range range, int first_slot) const {
    if (!has_row_) return {};
    return {first_slot + max(__ldg(offsets + row_) - range.begin, 0),
            first_slot + min(__ldg(offsets + row_ + 1) - range.begin, range.count)};
  }

  __device__ void AwaitLastGroup() {
    if (Thread() == 0) {
      const int32_t* const starts = launch_.group_starts + tile_.group;
      const TileRun& run = launch_.run;
      const bool backward = pass_.walk == Walk::kBackward;
      group_start_ = starts[0];
      if (backward ? starts[1] < run.first + run.count : starts[0] > run.first) {
        const int32_t* const last = backward ? starts + 1 : starts - 1;
        const int32_t tiles = last[1] - last[0];
        const Counter done(counters_[last[0]].done);
        while (done.load(::cuda::memory_order_acquire) < tiles) {
        }
      }
    }
    __syncthreads();
  }

  __device__ void ReportDone() const {
    __syncthreads();
    if (Thread() == 0) {
      Counter(counters_[group_start_].done).fetch_add(1, ::cuda::memory_order_release);
    }
  }

  __device__ void Multiply(int64_t offset) const {
    Terms terms[kEntriesPerThread] = {};
#pragma unroll
    for (int i = 0; i < kEntriesPerThread; ++i) {
      if (columns_[i] >= 0) terms[i] = pass_.rule.Term(values_[i], offset + columns_[i]);
    }
#pragma unroll
    for (int i = 0; i < kEntriesPerThread; ++i) {
      for (int k = 0; k < Terms::kCount; ++k)
        products_[k][i * kTileThreads + Thread()] = terms[i][k];
    }
    __syncthreads();
  }

  // The result is in the row's first lane.
  __device__ Terms AddUpRow() const {
    Terms sums = {};
    const auto add = [&](Slots slots) {
#pragma unroll 4
      for (int slot = slots.begin + lane_; slot < slots.end; slot += lanes_) {
        for (int k = 0; k < Terms::kCount; ++k) sums.value[k] += products_[k][slot];
      }
    };
    if (Rule::kPart != Part::kUpper) add(lower_);
    if (Rule::kPart != Part::kLower) add(upper_);
    return OverLanes(sums);
  }

  __device__ Terms OverLanes(Terms sums) const {
    for (int step = lanes_ / 2; step > 0; step /= 2) {
      for (Real& sum : sums.value) sum += __shfl_xor_sync(kWholeWarp, sum, step);
    }
    return sums;
  }

  // For a piece of a row: leaves its sums, and says whether it was the last to. If so, `sums`
  // becomes the whole row's, added up in an order that does not depend on who was last.
  __device__ bool Meet(int64_t system, Terms& sums) const {
    const int64_t first = system * launch_.tile_count + index_ - tile_.piece;
    Terms* const pieces = static_cast<Terms*>(launch_.piece_sums) + first;
    bool last = false;
    if (Thread() == 0) {
      pieces[tile_.piece] = sums;
      last = Counter(launch_.arrivals[first]).fetch_add(1, ::cuda::memory_order_acq_rel) ==
             tile_.pieces() - 1;
    }
    if (__syncthreads_or(last) == 0) return false;
    sums = {};
    for (int32_t piece = lane_; has_row_ && piece < tile_.pieces(); piece += lanes_) {
      sums += pieces[piece];
    }
    sums = OverLanes(sums);
    return true;
  }

  // The total of a row in pieces goes in the place of the first.
  template <typename Total>
  __device__ void LeaveTotal(int64_t system, const Total& total, bool whole) const {
    if (Thread() != 0) return;
    Total* const own = static_cast<Total*>(launch_.totals) + system * launch_.tile_count + index_;
    if (tile_.piece > 0) *own = {};
    if (whole) own[-tile_.piece] = total;
  }

  const Pass<Rule>& pass_;
  const TileLaunch& launch_;
  Products& products_;
  TileCounters* const counters_;

  int32_t index_ = 0;
  Tile tile_;
  int32_t group_start_ = 0;  // Known to thread 0 in a chain.
  int32_t columns_[kEntriesPerThread];
  Real values_[kEntriesPerThread];

  // This thread's part in adding up a row.
  bool has_row_ = false;
  int32_t row_ = 0;
  int lanes_ = 1;
  int lane_ = 0;
  Real diagonal_ = 0;
  Slots lower_;
  Slots upper_;
};

template <typename Rule>
__global__ void __launch_bounds__(kTileThreads, 4)
    PassOverTiles(const __grid_constant__ Pass<Rule> pass,
                  const __grid_constant__ TileLaunch launch) {
  __shared__ typename TileWorker<Rule>::Products products;
  TileWorker<Rule>(pass, launch, products).Run();
}

}  // namespace headrace::cuda
