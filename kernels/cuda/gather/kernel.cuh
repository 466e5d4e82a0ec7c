// The loops around generated code. Only NVRTC compiles this file.
//
// A Code object holds a few points (positions or steps) and, after Evaluate, their results. It
// issues the loads of all its points before it uses any, so that they overlap. A failed check costs
// no branch: the thread keeps the first in registers, and offers it at the end.
#pragma once

#include "kernels/cuda/gather/geometry.h"
#include "kernels/cuda/gather/memory.cuh"
#include "kernels/gather/accumulator.h"

namespace headrace::gather {

template <typename Code>
__forceinline__ const Job& JobOf(const char* rows) {
  return *reinterpret_cast<const Job*>(rows + blockIdx.y * Code::kRowBytes);
}

// Computes and stores the positions `stride` apart from `first` that lie before `last`.
template <typename Code, typename Index>
void MapPositions(Code& code, const Job& job, Index first, int stride, Index last,
                  Failure& failure) {
#pragma unroll
  for (int i = 0; i < Code::kPoints; ++i) {
    code.point[i] = first + i * stride < last ? first + i * stride : first;
  }
  code.Evaluate(job.words(), failure);
#pragma unroll
  for (int i = 0; i < Code::kPoints; ++i) {
    if (first + i * stride < last) code.Store(job.words(), i);
  }
}

template <typename Code>
void Map(const Job& job) {
  using Index = typename Code::Index;
  const Int64 first = job.first + Int64{blockIdx.x} * (kThreads * Code::kPoints) + threadIdx.x;
  if (first >= job.last) return;
  Code code;
  Failure failure;
  MapPositions<Code, Index>(code, job, first, kThreads, job.last, failure);
  Offer(job, failure);
}

template <typename T>
T FromLane(const T& value, int distance) {
  auto packed = BitCast<Packed<sizeof(T)>>(value);
#pragma unroll
  for (unsigned& word : packed.word) word = __shfl_xor_sync(~0U, word, distance);
  T other;
  memcpy(&other, &packed, sizeof(T));
  return other;
}

// A warp takes neighbouring units, and a team of its threads goes through each unit's steps side by
// side. Which thread adds what is fixed by the job alone, so the bits are too.
template <typename Code>
void Reduce(const Job& row) {
  const Job job = row;  // In registers.
  using Index = typename Code::Index;
  using Accumulator = decltype(NewAccumulator<Code::kReducer, typename Code::Fed>());
  constexpr int kLanes = Code::kKeptLanes;
  constexpr int kFolded = Code::kWidth / kLanes;  // Elements that each step gives each accumulator.
  using Totals = Lanes<Accumulator, kLanes>;
  const int team = 1 << job.team_shift;
  const int side = 32 >> job.team_shift;  // Units in a warp.
  const int member = threadIdx.x % 32 >> (5 - job.team_shift);
  const Int64 warp = (Int64{blockIdx.x} * kThreads + threadIdx.x) / 32;
  const Int64 unit = job.first + warp * side + (threadIdx.x & (side - 1));

  Failure failure;
  Assignment left;
  if (unit < job.last) left = Assign<typename Code::Offset>(job, unit, failure);
  const Index count = (left.end - left.begin) * kFolded;
  Totals totals;
  Code code;
  code.position = left.position;
  while (left.begin < left.end) {
    const Run run = left.Next(job);
    const Index end = run.end;
    if (run.level > 0) {
      const Totals* partials = static_cast<Totals*>(job.partials) + job.Partial(run.level, 0);
#pragma unroll(sizeof(Totals) <= 16 ? 4 : 2)
      for (Index chunk = run.begin + member; chunk < end; chunk += team) {
        const Totals partial = partials[chunk * job.positions + code.position];
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) totals.lane[lane].Merge(partial.lane[lane]);
      }
      continue;
    }
#pragma unroll 1
    for (Index step = run.begin + member; step < end; step += Code::kPoints * team) {
#pragma unroll
      for (int i = 0; i < Code::kPoints; ++i) {
        code.point[i] = step + i * team < end ? step + i * team : step;
      }
      code.Evaluate(row.words(), failure);
#pragma unroll
      for (int i = 0; i < Code::kPoints; ++i) {
        Totals with = totals;
#pragma unroll
        for (int lane = 0; lane < Code::kWidth; ++lane) {
          with.lane[lane % kLanes].Add(code.result0[i].lane[lane],
                                       Unsigned(code.point[i] * kFolded + lane % kFolded));
        }
        if (step + i * team < end) totals = with;
      }
    }
  }
  Offer(job, failure);
#pragma unroll 1
  for (int distance = side; distance < 32; distance *= 2) {
#pragma unroll
    for (Accumulator& total : totals.lane) total.Merge(FromLane(total, distance));
  }
  if (member != 0 || left.target < 0) return;
  if (job.level > 0) {
    static_cast<Totals*>(job.partials)[left.target] = totals;
    return;
  }
  using Result = typename Code::Result;
  Lanes<Result, kLanes> results;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    results.lane[lane] = count == 0
                             ? BitCast<Result>(job.fill)
                             : Convert<Result>(Finish<Code::kReducer>(totals.lane[lane], count));
  }
  Store(row.words()[0], left.target, results);
}

}  // namespace headrace::gather
