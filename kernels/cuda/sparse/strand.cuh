// How a bundle's entries lie in memory.
#pragma once

#include "kernels/cuda/sparse/bundles.h"
#include "kernels/cuda/sparse/warp.cuh"

namespace headrace::cuda {

// A lane's place in a bundle.
struct Seat {
  __device__ explicit Seat(const Bundle& bundle)
      : lanes(1 << bundle.shift),
        lane(Lane() & (lanes - 1)),
        taken(Lane() >> bundle.shift < bundle.rows),
        row(bundle.first_row + (taken ? Lane() >> bundle.shift : 0)) {}

  int lanes;  // That share the row,
  int lane;   // and which of them this is.
  bool taken;
  int32_t row;
};

// One lane's entries in L or in U. A row's lanes take its entries in turn.
//
// The bundle's entries lie where its rows would put them, but interleaved: every lane's first, then
// the second of those that have one, and so on. So a warp's loads are coalesced, without padding.
// All lanes of the warp must use their strands together.
class Strand {
 public:
  __device__ Strand(const Bundle& bundle, const Seat& seat, const int32_t* offsets) {
    const int32_t begin = __ldcs(offsets + seat.row) + bundle.piece * kPieceEntries;
    const int32_t length = min(__ldcs(offsets + seat.row + 1) - begin, kPieceEntries);
    left_ = seat.taken ? (length - seat.lane + seat.lanes - 1) >> bundle.shift : 0;
    next_ = __shfl_sync(kWholeWarp, begin, 0);
  }

  // Whether any lane has more.
  __device__ bool More() const { return __any_sync(kWholeWarp, left_ > 0); }

  // The position of this lane's next entry, or -1 if it has no more.
  __device__ int32_t Next() {
    const bool has = left_-- > 0;
    const unsigned having = __ballot_sync(kWholeWarp, has);
    const int32_t own = next_ + __popc(having & ((1U << Lane()) - 1));
    next_ += __popc(having);
    return has ? own : -1;
  }

 private:
  int32_t left_;
  int32_t next_;
};

// A lane's entries in L and then in U, so that a batch of loads need not end where L does.
class BothStrands {
 public:
  __device__ BothStrands(const Bundle& bundle, const Seat& seat, const SplitMatrix& matrix)
      : now_(bundle, seat, matrix.lower), upper_(bundle, seat, matrix.upper) {}

  __device__ bool More() const { return now_.More() || (in_lower_ && upper_.More()); }

  __device__ int32_t Next() {
    if (in_lower_ && !now_.More()) {
      now_ = upper_;
      in_lower_ = false;
    }
    return now_.Next();
  }

 private:
  Strand now_;
  Strand upper_;
  bool in_lower_ = true;
};

template <Part kPart>
__device__ auto StrandOf(const Bundle& bundle, const Seat& seat, const SplitMatrix& matrix) {
  if constexpr (kPart == Part::kBoth) {
    return BothStrands(bundle, seat, matrix);
  } else {
    return Strand(bundle, seat, kPart == Part::kUpper ? matrix.upper : matrix.lower);
  }
}

}  // namespace headrace::cuda
