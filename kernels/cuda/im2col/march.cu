// col2im by marching through the windows.
//
// Reads each patch cell about once and writes each image cell once. At each step a block adds the
// stage that has arrived to its columns, while the next one is copied asynchronously. A sum that
// later windows will add to waits in shared memory, so along the march nothing is read twice. All
// index arithmetic is done once, before the first step.
#include <cuda_pipeline.h>

#include "kernels/cuda/im2col/col2im.h"

namespace headrace::cuda {
namespace {

constexpr int kThreads = MarchTiling::kThreads;
constexpr int kChunkBytes = MarchTiling::kChunkBytes;

// Starts to copy a chunk, or copies what there is of it before `end`.
__device__ void CopyChunk(const char* from, char* to, const char* end) {
  if (from + kChunkBytes <= end) return __pipeline_memcpy_async(to, from, kChunkBytes);
#pragma unroll 1
  while (from < end) *to++ = *from++;
}

__device__ int PlaceInChunk(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kChunkBytes;
}

// One block's work.
template <typename T, typename To, int kPlanes, int kTaps>
class TileFolder {
 public:
  __device__ TileFolder(const MarchTiling& tiling, const ImageBatch& batch, int index, char* shared)
      : t_(tiling), march_(tiling.march), shared_(shared) {
    const int channel =
        min(t_.channel_tiles.Peel(index) * t_.groups.value() * kPlanes, t_.last_channel);
    int64_t from = channel * t_.in_patches.channel;
    int64_t to = channel * t_.in_images.channel;
    for (int i = 1; i >= 0; --i) {
      const MarchTiling::Across& axis = t_.across[i];
      cell_[i] = axis.begin + axis.tiles.Peel(index) * axis.cells.value();
      const int earliest = cell_[i] - axis.behind;
      window_[i] = earliest > 0 ? min(axis.stride.Divide(earliest - 1) + 1, axis.last_window) : 0;
      from += window_[i] * axis.window_stride;
      to += cell_[i] * axis.cell_stride;
    }
    chain_ = march_.chains.Peel(index);
    const int segment = march_.over_images ? index : t_.segments.Peel(index);
    const int image = march_.over_images ? 0 : index;
    const int windows = march_.over_images ? batch.images : march_.windows;
    from_ = static_cast<const T*>(batch.from) + image * t_.in_patches.image + from;
    from_end_ =
        static_cast<const char*>(batch.from) + batch.images * t_.in_patches.image * sizeof(T);
    to_ = static_cast<To*>(batch.to) + image * t_.in_images.image + to;
    chain_end_ = march_.chains.Divide(windows - 1 - chain_) + 1;
    own_begin_ = segment * march_.segment;
    begin_ = max(own_begin_ - march_.warm_up, 0);
    end_ = min(own_begin_ + march_.segment, chain_end_);
  }

  __device__ void Run() const {
    FillRuns();
    __syncthreads();
    if (begin_ < end_) Load(begin_);
    FillColumns();
    for (int step = begin_; step < end_; ++step) {
      __pipeline_wait_prior(0);
      __syncthreads();
      if (step + 1 < end_) Load(step + 1);
      Add(step);
    }
  }

 private:
  using Sums = Pack<SumOf<T>, std::bit_ceil<unsigned>(kPlanes)>;

  __device__ Transfer* runs() const { return reinterpret_cast<Transfer*>(shared_ + t_.runs_at); }
  __device__ Column* columns() const { return reinterpret_cast<Column*>(shared_ + t_.columns_at); }
  __device__ Sums* carries() const { return reinterpret_cast<Sums*>(shared_ + t_.carries_at); }

  __device__ int Window(int step) const { return chain_ + step * march_.chains.value(); }
  __device__ const T* Patches(int step) const {
    return from_ + Window(step) * march_.window_stride;
  }

  // Where the first patch cell of `step` is staged.
  __device__ char* Stage(int step) const {
    return shared_ + (step & 1) * t_.stage_bytes + PlaceInChunk(Patches(step));
  }

  __device__ void FillRuns() const {
    for (int run = threadIdx.x; run < t_.runs; run += kThreads) {
      const Walk::Place place = t_.across_runs(run);
      runs()[run] = {static_cast<int>(place.global), place.shared};
    }
  }

  __device__ void FillColumns() const {
    for (int i = threadIdx.x; i < t_.columns.value(); i += kThreads) {
      int rest = i;
      int group = t_.channels_last ? t_.groups.Peel(rest) : 0;
      Column column = {};
      bool inside = true;
      for (int a = 1; a >= 0; --a) {
        const MarchTiling::Across& axis = t_.across[a];
        const int cell = axis.cells.Peel(rest);
        const Hits hits = axis.adjoint.HitsAt(cell_[a] + cell);
        column.target += cell * axis.cell_stride;
        column.first += (hits.window - window_[a]) * axis.window_pitch + hits.tap * axis.tap_pitch;
        column.hits[a] = hits.count;
        inside &= cell_[a] + cell < axis.end;
      }
      group += rest;
      column.first += group * t_.channel_pitch;
      column.target = inside ? column.target + group * t_.in_images.channel : -1;
      columns()[i] = column;
    }
  }

  __device__ void Load(int step) const {
    const T* const patches = Patches(step);
    char* const to = Stage(step);
#pragma unroll 4
    for (int i = threadIdx.x; i < t_.runs * t_.chunks_per_run.value(); i += kThreads) {
      int index = i;
      const int chunk = t_.chunks_per_run.Peel(index);
      const Transfer run = runs()[index];
      const auto* const from = reinterpret_cast<const char*>(patches + run.source);
      const int at = chunk * kChunkBytes - PlaceInChunk(from);
      if (at < t_.run_bytes) CopyChunk(from + at, to + run.shared + at, from_end_);
    }
    __pipeline_commit();
  }

  // `first` has the column's first hit for each tap.
  __device__ void AddHits(const Column& column, const char* const (&first)[kTaps],
                          Sums (&sums)[kTaps]) const {
    const int plane_pitch = t_.groups.value() * t_.channel_pitch;
#pragma unroll 1
    for (int y = 0; y < column.hits[0]; ++y) {
      int hit = y * t_.across[0].hit_pitch;
#pragma unroll 1
      for (int x = column.hits[1]; x > 0; --x, hit += t_.across[1].hit_pitch) {
        for (int j = 0; j < kTaps; ++j) {
          for (int p = 0; p < kPlanes; ++p) {
            const T cell = *reinterpret_cast<const T*>(first[j] + p * plane_pitch + hit);
            sums[j].elements[p] += static_cast<SumOf<T>>(cell);
          }
        }
      }
    }
  }

  // The sum for a tap waits in the carries under the tap that it will be at the next step.
  __device__ void Add(int step) const {
    const char* const stage = Stage(step);
    const int carried = step == begin_ ? 0 : march_.taps - march_.cycle;
    const int finished = step == chain_end_ - 1 ? march_.taps : march_.cycle;
    const int first_cell = Window(step) * march_.stride - march_.pad_low;
    const unsigned cells = step < own_begin_ ? 0 : march_.end - march_.begin;
    const int plane_stride = t_.groups.value() * t_.in_images.channel;
    const int turns = t_.threads_per_column;
    for (int i = threadIdx.x; i < t_.columns.value() * turns; i += kThreads) {
      int turn = i;
      const int index = t_.columns.Peel(turn);
      const auto column = BitCast<Column>(reinterpret_cast<const uint2*>(columns())[index]);
      if (column.target < 0) continue;
      const auto carry = [&](int tap) -> Sums& {
        return carries()[tap * t_.columns.value() + index];
      };
#pragma unroll 1
      for (int first_tap = turn; first_tap < march_.taps; first_tap += kTaps * turns) {
        const char* first[kTaps];
        Sums sums[kTaps];
        for (int j = 0; j < kTaps; ++j) {
          const int tap = first_tap + j * turns;
          first[j] = stage + column.first + min(tap, march_.taps - 1) * march_.tap_pitch;
          sums[j] = tap < carried ? carry(tap) : Sums{};
        }
        AddHits(column, first, sums);
        for (int j = 0; j < kTaps; ++j) {
          const int tap = first_tap + j * turns;
          const int cell = first_cell + tap * march_.dilation;
          if (j > 0 && tap >= march_.taps) break;
          if (tap >= finished) {
            carry(tap - march_.cycle) = sums[j];
          } else if (static_cast<unsigned>(cell - march_.begin) < cells) {
            To* const to = to_ + cell * march_.cell_stride + column.target;
            __builtin_assume(__isGlobal(to));
            for (int p = 0; p < kPlanes; ++p) {
              to[p * plane_stride] = static_cast<To>(sums[j].elements[p]);
            }
          }
        }
      }
    }
  }

  const MarchTiling& t_;
  const MarchTiling::March& march_;
  char* const shared_;
  const T* from_;  // At the tile's first channel and first windows across, and window 0 along.
  const char* from_end_;  // Of all the patches.
  To* to_;
  int cell_[2];
  int window_[2];

  // In steps along the chain. Those before `own_begin_` only warm up.
  int chain_;
  int begin_;
  int own_begin_;
  int end_;
  int chain_end_;
};

template <typename T, typename To, int kPlanes, int kTaps>
__global__ void __launch_bounds__(kThreads, 4)
    FoldTiles(const __grid_constant__ MarchTiling tiling,
              const __grid_constant__ ImageBatches batches) {
  extern __shared__ uint4 shared[];
  const ImageBatch& batch = batches.rows[blockIdx.y];
  const auto [begin, end] = batches.Share(tiling.CountTiles(batch.images));
  if (begin + blockIdx.x >= end) return;
  TileFolder<T, To, kPlanes, kTaps>(tiling, batch, begin + blockIdx.x,
                                    reinterpret_cast<char*>(shared))
      .Run();
}

template <typename T, typename To>
auto KernelFor(const MarchTiling& tiling) {
  if (tiling.taps_at_once == 3) return +FoldTiles<T, To, 1, 3>;
  if (tiling.taps_at_once == 4) return +FoldTiles<T, To, 1, 4>;
  return +std::array{FoldTiles<T, To, 1, 1>, FoldTiles<T, To, 2, 1>, FoldTiles<T, To, 3, 1>,
                     FoldTiles<T, To, 4, 1>}[tiling.planes - 1];
}

}  // namespace

absl::Status FoldByMarching(Stream& stream, const Folding& folding, const MarchTiling& tiling) {
  const auto fold = WithFloatType(folding.from, [&]<typename T>(T) {
    return folding.to == folding.from ? KernelFor<T, T>(tiling) : KernelFor<T, SumOf<T>>(tiling);
  });
  const ImageBatches& batches = folding.batches;
  const dim3 blocks(CeilDiv(tiling.CountTiles(batches.most_images()), batches.parts),
                    batches.count);
  const cudaStream_t handle = Handle(stream);
  RETURN_IF_ERROR(ToStatus(cudaFuncSetAttribute(fold, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                MarchTiling::kMostSharedBytes)));
  fold<<<blocks, kThreads, tiling.shared_bytes, handle>>>(tiling, batches);
  return LaunchStatus();
}

}  // namespace headrace::cuda
