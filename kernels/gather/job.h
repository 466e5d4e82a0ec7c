// One item's share of one launch, as every back end reads it. NVRTC compiles this file too.
#pragma once

#include "kernels/core/scalar.h"

namespace headrace::gather {

// The first check that one thread saw fail.
struct Failure {
  static constexpr int kPositionBits = 38;
  static constexpr Uint64 kNone = ~Uint64{0};

  Uint64 rank = kNone;  // The check's number, above the row-major position in what it checks.
  Int64 value = 0;

  void Note(bool passed, int check, Uint64 position, Int64 seen) {
    const Uint64 own = static_cast<Uint64>(check) << kPositionBits | position;
    const bool first = !passed & (own < rank);
    rank = first ? own : rank;
    value = first ? seen : value;
  }

  bool found() const { return rank != kNone; }
  int check() const { return static_cast<int>(rank >> kPositionBits); }
  Int64 position() const { return static_cast<Int64>(rank & ((Uint64{1} << kPositionBits) - 1)); }
};

// An item's first failure, kept so that any thread can offer one with atomic maxima alone: each
// word holds the rank, inverted, above a quarter of the value. All zero means none.
struct FailureRecord {
  static constexpr int kWords = 4;

  Uint64 words[kWords];

  static Uint64 Word(const Failure& failure, int word) {
    return ~failure.rank << 16 | (static_cast<Uint64>(failure.value) >> 16 * word & 0xffff);
  }

  Failure first() const {
    if (words[0] == 0) return {};
    Uint64 value = 0;
    for (int word = 0; word < kWords; ++word) value |= (words[word] & 0xffff) << 16 * word;
    return {~words[0] >> 16, static_cast<Int64>(value)};
  }
};

// A launch's table has a row for each item: one of these, and then the stage's words. Addresses,
// sizes and the caller's numbers are all there, so none of them is part of the code.
//
// Work comes in units. Without a reduction a unit is a position. A reduction runs over `length`
// steps at each position, in one segment or in many. So that no thread has far to go, however
// ragged the segments, it first reduces aligned chunks of steps (level 1), then chunks of those
// (level 2), and so on. The last launch pieces each segment together from the largest chunks in it.
struct Job {
  Int64 first = 0;  // The units of this launch.
  Int64 last = 0;
  FailureRecord* failure = nullptr;
  Int64 positions = 0;
  Int64 row = 1;  // How many positions lie along the last axis, or steps if it is reduced.

  Int64 length = 1;
  Int64 segments = -1;  // Negative without offsets.
  const void* offsets = nullptr;
  void* partials = nullptr;  // The chunks' accumulators, by level, chunk and position.
  Uint64 fill = 0;           // The bits of the result for no steps.
  bool reduces_rows = false;
  int offsets_check = 0;
  int level = 0;  // The one that this launch makes, or 0 for the results.
  int levels = 0;
  int team_shift = 0;   // On a GPU, 2^this threads share a unit.
  int first_shift = 0;  // A chunk of level 1 has 2^this steps,
  int upper_shift = 0;  // and any other has 2^this chunks of the level below.

  const Uint64* words() const { return reinterpret_cast<const Uint64*>(this + 1); }

  Int64 UsualLength() const { return segments > 0 ? length / segments : length; }

  // A chunk of `at` has 2^this steps.
  int Shift(int at) const { return at == 0 ? 0 : first_shift + (at - 1) * upper_shift; }
  Int64 Chunks(int at) const { return (length + (Int64{1} << Shift(at)) - 1) >> Shift(at); }

  // Where a chunk's accumulator for position 0 is among the partials.
  Int64 Partial(int at, Int64 chunk) const {
    for (int below = 1; below < at; ++below) chunk += Chunks(below);
    return chunk * positions;
  }

  // The steps before the first offset and after the last count as segments, for their checks.
  Int64 Units(int at) const {
    return positions * (at > 0 ? Chunks(at) : segments < 0 ? 1 : segments + 2);
  }
};

// Neighbouring steps (level 0), or neighbouring chunks.
struct Run {
  int level;
  Int64 begin;
  Int64 end;
};

// What one unit of a reduction has to do.
struct Assignment {
  Int64 position = 0;
  Int64 begin = 0;  // The steps that are left.
  Int64 end = 0;
  Int64 target = -1;  // Among the partials or the results; negative if nothing is to be stored.

  // Takes the next run of the largest chunks that fit. There are at most two for each level.
  Run Next(const Job& job) {
    if ((end - begin) >> job.first_shift == 0) {  // As for most segments: no chunk fits.
      const Run all = {0, begin, end};
      begin = end;
      return all;
    }
    const int top = job.level > 0 ? job.level - 1 : job.levels;
    Int64 stop = end;
    int level = 0;
    for (; level < top; ++level) {
      const Int64 chunk = Int64{1} << job.Shift(level + 1);
      const Int64 aligned = (begin + chunk - 1) & -chunk;
      const bool fits = aligned + chunk <= end || (aligned < end && end == job.length);
      if (fits && aligned == begin) continue;
      if (fits) stop = aligned;
      break;
    }
    const int shift = job.Shift(level);
    const Int64 spare = stop == job.length ? (Int64{1} << shift) - 1 : 0;  // The last is short.
    const Run run = {level, begin >> shift, (stop + spare) >> shift};
    begin = run.end << shift;
    return run;
  }
};

// Whether no segment ends strictly between `begin` and `end`. Before it bisects, it makes a few
// guesses from the segments' mean length; where they are short, one of those usually settles it.
template <typename Offset>
bool InOneSegment(const Job& job, Int64 begin, Int64 end) {
  constexpr int kGuesses = 4;
  const auto* offsets = static_cast<const Offset*>(job.offsets);
  const float density = static_cast<float>(job.segments) / static_cast<float>(job.length);
  const auto centre = static_cast<float>((begin + end) >> 1);
  Int64 at = 0;
  Int64 offset = 0;
  for (Int64 low = 0, high = job.segments + 1, tries = 0; low < high; ++tries) {
    const float ahead = (centre - static_cast<float>(offset)) * density;
    at = Convert<Int64>(static_cast<float>(at) + ahead);
    if (tries >= kGuesses || at < low || at >= high) at = (low + high) >> 1;
    offset = Convert<Int64>(offsets[at]);
    if (begin < offset && offset < end) return false;
    low = offset <= begin ? at + 1 : low;
    high = offset <= begin ? high : at;
  }
  return true;
}

// Whatever the offsets hold, the steps lie within the job's. `Offset` is void if there are none.
template <typename Offset>
Assignment Assign(const Job& job, Int64 unit, Failure& failure) {
  // Most jobs have one position or one group, and a division is dear.
  Int64 group = job.positions == 1 ? unit : 0;
  if (job.positions > 1 && unit >= job.positions) group = unit / job.positions;
  const Int64 position = unit - group * job.positions;
  if (job.level > 0) {
    const Int64 begin = group << job.Shift(job.level);
    const Int64 whole = (group + 1) << job.Shift(job.level);
    const Int64 end = whole < job.length ? whole : job.length;
    if constexpr (!kSame<Offset, void>) {
      if (!InOneSegment<Offset>(job, begin, end)) return {};
    }
    return {position, begin, end, job.Partial(job.level, group) + position};
  }
  if constexpr (kSame<Offset, void>) {
    return {position, 0, job.length, position};
  } else {
    const auto* offsets = static_cast<const Offset*>(job.offsets);
    const bool beyond = group > job.segments;
    const Int64 begin = group == 0 ? 0 : Convert<Int64>(offsets[group - 1]);
    const Int64 end = beyond ? job.length : Convert<Int64>(offsets[group]);
    const bool valid = 0 <= begin && begin <= end && end <= job.length;
    failure.Note(valid, job.offsets_check, group, end);
    if (!valid) return {};
    return {position, begin, end, beyond ? -1 : unit - job.positions};
  }
}

}  // namespace headrace::gather
