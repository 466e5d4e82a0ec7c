// A pass over a chain of narrow groups in one launch, without barriers.
//
// Each row posts its new x to a mailbox, and later rows watch the boxes that they need: from one
// group to the next takes one store and one load. A warp has its entries in registers by then.
//
// Warps draw bundles in order from a counter. So a warp waits only for bundles that were drawn
// before its own, by warps that run, and the earliest unfinished bundle waits for none.
#pragma once

#include <cuda/std/bit>

#include "kernels/cuda/sparse/bundle_work.cuh"

namespace headrace::cuda {

inline constexpr int kChainedEntries = 16;

// Holds a number with its bits flipped, so that 0, which stood for a NaN, can mean empty.
template <typename Real>
struct Mailbox {
  using Word = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

  Word word;

  __device__ static Word Wrap(Real x) { return max(~::cuda::std::bit_cast<Word>(x), Word{1}); }
  __device__ static Real Unwrap(Word word) { return ::cuda::std::bit_cast<Real>(~word); }

  __device__ void Post(Real x) { Shared().store(Wrap(x), ::cuda::memory_order_relaxed); }
  __device__ Word Look() { return Shared().load(::cuda::memory_order_relaxed); }

 private:
  __device__ auto Shared() { return ::cuda::atomic_ref<Word, ::cuda::thread_scope_device>(word); }
};

// Both start as zeros.
struct Chain {
  int32_t* drawn;   // For each system.
  void* mailboxes;  // For each row of the run, and `stride` apart for each system.
  int64_t stride;

  template <typename Real>
  __device__ Mailbox<Real>* MailboxesOf(int64_t system) const {
    return static_cast<Mailbox<Real>*>(mailboxes) + system * stride;
  }
};

// Like Entries::AddTo, but waits for the rows of `run`.
template <typename Rule, typename Real>
__device__ void AddWhenPosted(typename Rule::Terms& sums,
                              const Entries<Real, kChainedEntries>& entries, const Pass<Rule>& pass,
                              int64_t first, const BundleRun& run, Mailbox<Real>* mailboxes) {
  using Box = Mailbox<Real>;
  const auto box_of = [&](int i) {
    return static_cast<uint32_t>(entries.columns[i] - run.first_row);
  };
  typename Box::Word words[kChainedEntries];
  Real companions[kChainedEntries];
  Real settled[kChainedEntries];
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    const int32_t column = entries.columns[i];
    const bool posted = box_of(i) < run.rows;
    settled[i] = column >= 0 && !posted ? pass.rule.x[first + column] : 0;
    companions[i] = column >= 0 ? pass.CompanionAt(first + column) : 0;
  }
  // Until the earliest has come, one load is enough, which leaves the cache to the warps ahead.
  uint32_t earliest = UINT32_MAX;
  const bool forward = pass.walk == Walk::kForward;
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    const bool posted = box_of(i) < run.rows;
    words[i] = posted ? 0 : Box::Wrap(settled[i]);
    if (posted) earliest = min(earliest, forward ? box_of(i) : run.rows - 1 - box_of(i));
  }
  earliest = OverWarp(earliest, [](uint32_t a, uint32_t b) { return min(a, b); });
  if (earliest != UINT32_MAX) {
    while (mailboxes[forward ? earliest : run.rows - 1 - earliest].Look() == 0) {
    }
  }
  for (bool waiting = earliest != UINT32_MAX; __any_sync(kWholeWarp, waiting);) {
#pragma unroll
    for (int i = 0; i < kChainedEntries; ++i) {
      if (words[i] == 0) words[i] = mailboxes[box_of(i)].Look();
    }
    waiting = false;
#pragma unroll
    for (int i = 0; i < kChainedEntries; ++i) waiting |= words[i] == 0;
  }
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    sums += pass.Term(entries.values[i], Box::Unwrap(words[i]), companions[i]);
  }
}

// A rule that reads both parts needs the old x of later rows, so its results stay in the mailboxes
// until EmptyMailboxes. blockIdx.y counts from `first_system`.
template <typename Rule>
__global__ void __launch_bounds__(kPassWarps* kWarpLanes, 3)
    ChainedPass(const __grid_constant__ Pass<Rule> pass,
                const __grid_constant__ BundleLaunch launch, int64_t first_system,
                const Chain chain) {
  using Real = typename Pass<Rule>::Real;
  using Batch = Entries<Real, kChainedEntries>;
  const SplitMatrix& matrix = pass.matrix;
  const BundleRun& run = launch.run;
  const int64_t system = first_system + blockIdx.y;
  if (pass.systems.Skips(system)) return;
  const int64_t first = system * matrix.size;
  const bool forward = pass.walk == Walk::kForward;
  Mailbox<Real>* const mailboxes = chain.MailboxesOf<Real>(system);
  AwaitLaunchAhead();

  while (true) {
    const int32_t turn =
        __shfl_sync(kWholeWarp, Lane() == 0 ? atomicAdd(chain.drawn + system, 1) : 0, 0);
    if (turn >= run.count) return;
    const int32_t index = run.first + (forward ? turn : run.count - 1 - turn);
    const Bundle bundle = launch.bundles[index];
    const Seat seat(bundle);
    const auto diagonal = static_cast<Real>(__ldg(matrix.diagonal + seat.row));
    const auto own = pass.rule.Fetch({system, first + seat.row});
    Strand behind(bundle, seat, forward ? matrix.lower : matrix.upper);
    typename Rule::Terms sums = {};
    if constexpr (Rule::kPart == Part::kBoth) {
      Strand ahead(bundle, seat, forward ? matrix.upper : matrix.lower);
      while (ahead.More()) Batch(matrix, ahead).AddTo(sums, pass, first);
    }
    while (behind.More()) AddWhenPosted(sums, Batch(matrix, behind), pass, first, run, mailboxes);

    if (CompleteRows(sums, launch, bundle, system, index) && seat.taken && seat.lane == 0) {
      const Real x = pass.rule.Settle(first + seat.row, diagonal, own, sums);
      mailboxes[seat.row - run.first_row].Post(x);
      if (Rule::kPart != Part::kBoth) pass.rule.x[first + seat.row] = x;
    }
  }
}

// A portable kernel, with a cell for each row of the run.
template <typename Real>
struct EmptyMailboxes {
  Extent extent;
  Systems systems;
  Chain chain;
  int64_t size;
  Real* x;  // At the run's first row.

  HR_PORTABLE bool Skips(int64_t system) const { return systems.Skips(system); }
  __device__ void operator()(Cell cell) const {
    const Mailbox<Real> mailbox = chain.MailboxesOf<Real>(cell.system)[cell.x];
    x[cell.system * size + cell.x] = Mailbox<Real>::Unwrap(mailbox.word);
  }
};

}  // namespace headrace::cuda
