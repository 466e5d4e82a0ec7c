// A pass over a chain of narrow groups in one launch, without barriers.
//
// Each row posts its new x to a mailbox, and later rows watch the boxes that they need: from one
// group to the next takes one store and one load. A warp has its entries in registers by then.
//
// Warps draw bundles in order from a counter. So a warp waits only for bundles that were drawn
// before its own, by warps that run, and the earliest unfinished bundle waits for none.
#pragma once

#include <cuda/atomic>
#include <cuda/std/bit>

#include "kernels/cuda/sparse/bundle_work.cuh"

namespace headrace::cuda {

inline constexpr int kChainedEntries = 16;

// About how many bundles at a time watch all the mailboxes that they need.
inline constexpr int kWatchingBundles = 512;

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

// Its arrays start as zeros.
struct Chain {
  int32_t* drawn;   // For each system.
  void* mailboxes;  // For each row of the run, and `stride` apart for each system.
  int64_t stride;

  template <typename Real>
  __device__ Mailbox<Real>* MailboxesOf(int64_t system) const {
    return static_cast<Mailbox<Real>*>(mailboxes) + system * stride;
  }
};

// Fills in those `words` that are 0, from `box_of(i)`, once all lanes' have been posted.
template <typename Word, int kCount, typename BoxOf>
__device__ void Collect(Word (&words)[kCount], BoxOf box_of) {
  bool waiting = false;
  do {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (words[i] == 0) words[i] = box_of(i).Look();
    }
    waiting = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i) waiting |= words[i] == 0;
  } while (__any_sync(kWholeWarp, waiting));
}

// Like Entries::AddTo, but waits for the rows of `run`; and before those, for `gate` if there is
// one.
template <typename Rule, typename Real>
__device__ void AddWhenPosted(typename Rule::Terms& sums,
                              const Entries<Real, kChainedEntries>& entries, const Pass<Rule>& pass,
                              int64_t first, const BundleRun& run, Mailbox<Real>* mailboxes,
                              Mailbox<Real>* gate) {
  using Box = Mailbox<Real>;
  const auto place = [&](int i) {
    return static_cast<uint32_t>(entries.columns[i] - run.first_row);
  };
  Real settled[kChainedEntries];
  Real companions[kChainedEntries];
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    const int32_t column = entries.columns[i];
    settled[i] = column >= 0 && place(i) >= run.rows ? pass.rule.x[first + column] : 0;
    companions[i] = column >= 0 ? pass.CompanionAt(first + column) : 0;
  }
  typename Box::Word words[kChainedEntries];
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    words[i] = place(i) < run.rows ? 0 : Box::Wrap(settled[i]);
  }
  while (gate != nullptr && gate->Look() == 0) {
  }
  Collect(words, [&](int i) -> Box& { return mailboxes[place(i)]; });
#pragma unroll
  for (int i = 0; i < kChainedEntries; ++i) {
    sums += pass.Term(entries.values[i], Box::Unwrap(words[i]), companions[i]);
  }
}

// For a row in pieces, whose mailboxes are `boxes`: the piece that is drawn last adds the others'
// sums to its own, and they post theirs and return false.
template <typename Terms, typename Real>
__device__ bool JoinPieces(Terms& sums, const Bundle& bundle, bool forward, Mailbox<Real>* boxes) {
  constexpr int kSums = Terms::kCount;
  constexpr int kAtOnce = 4;
  const int32_t others = bundle.pieces - 1;
  const int32_t turn = forward ? bundle.piece : others - bundle.piece;
  if (turn < others) {
    for (int k = 0; k < kSums && Lane() == 0; ++k) boxes[turn * kSums + k].Post(sums[k]);
    return false;
  }
  if (Lane() != 0) sums = {};
  for (int32_t first = Lane(); first - Lane() < others; first += kAtOnce * kWarpLanes) {
    const auto piece_of = [&](int i) { return first + i / kSums * kWarpLanes; };
    typename Mailbox<Real>::Word words[kAtOnce * kSums];
#pragma unroll
    for (int i = 0; i < kAtOnce * kSums; ++i) {
      words[i] = piece_of(i) < others ? 0 : Mailbox<Real>::Wrap(0);
    }
    Collect(words, [&](int i) -> Mailbox<Real>& { return boxes[piece_of(i) * kSums + i % kSums]; });
#pragma unroll
    for (int i = 0; i < kAtOnce * kSums; ++i) {
      sums.value[i % kSums] += Mailbox<Real>::Unwrap(words[i]);
    }
  }
  AddOverLanes(sums, kWarpLanes);
  return true;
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
    const auto index_of = [&](int32_t n) { return run.first + (forward ? n : run.count - 1 - n); };
    const Bundle bundle = launch.bundles[index_of(turn)];
    // Until a much earlier bundle is done, a warp watches that alone, and leaves the cache to
    // others.
    const int32_t gate_row = launch.bundles[index_of(max(turn - kWatchingBundles, 0))].first_row;
    Mailbox<Real>* const gate = turn >= kWatchingBundles && gate_row != bundle.first_row
                                    ? mailboxes + (gate_row - run.first_row)
                                    : nullptr;
    const Seat seat(bundle);
    const Pivot<Real> pivot(__ldcs(matrix.diagonal + seat.row));
    const auto own = pass.rule.Fetch(Place{system, first + seat.row});
    Strand behind(bundle, seat, forward ? matrix.lower : matrix.upper);
    typename Rule::Terms sums = {};
    if constexpr (Rule::kPart == Part::kBoth) {
      Strand ahead(bundle, seat, forward ? matrix.upper : matrix.lower);
      while (ahead.More()) Batch(matrix, ahead).AddTo(sums, pass, first);
    }
    while (behind.More()) {
      AddWhenPosted(sums, Batch(matrix, behind), pass, first, run, mailboxes, gate);
    }
    AddOverLanes(sums, seat.lanes);
    if (bundle.pieces > 1) {
      const int64_t first_piece = system * launch.bundle_count + index_of(turn) - bundle.piece;
      auto* const boxes =
          static_cast<Mailbox<Real>*>(launch.piece_sums) + first_piece * Rule::Terms::kCount;
      if (!JoinPieces(sums, bundle, forward, boxes)) continue;
    }
    if (seat.taken && seat.lane == 0) {
      const Real x = pass.rule.Settle(first + seat.row, pivot, own, sums);
      mailboxes[seat.row - run.first_row].Post(x);
      if (Rule::kPart != Part::kBoth) pass.rule.x[first + seat.row] = x;
    }
  }
}

// A portable kernel, with a cell for each row of the run.
template <typename Real>
struct EmptyMailboxes : SystemKernel {
  Chain chain;
  int64_t size;
  Real* x;  // At the run's first row.

  __device__ void operator()(Cell cell) const {
    const Mailbox<Real> mailbox = chain.MailboxesOf<Real>(cell.system)[cell.x];
    x[cell.system * size + cell.x] = Mailbox<Real>::Unwrap(mailbox.word);
  }
};

}  // namespace headrace::cuda
