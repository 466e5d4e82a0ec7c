// The loop around a generated expression. NVRTC compiles this file, so it includes nothing.
//
// Each thread computes several elements before it stores any, so that their loads overlap. A bad
// index only sets a flag on the way; the rare thread that saw one goes over its elements again.
#pragma once

namespace headrace::gather {

// Notes whether any check failed.
struct QuickChecks {
  bool passed = true;

  void Check(Bool inside, int /*site*/, Int64 /*position*/, Int64 /*value*/) {
    passed &= inside.byte != 0;
  }
};

// Offers each failure to the item's BadIndex.
struct ReportingChecks {
  BadIndex* bad;

  void Check(Bool inside, int site, Int64 position, Int64 value) {
    if (inside.byte != 0) return;
    for (int word = 0; word < 4; ++word) {
      const Uint64 offer = BadIndex::Word(word, site, position, value);
      if (offer > bad->words[word]) atomicMax(&bad->words[word], offer);
    }
  }
};

template <typename Code>
__noinline__ void Report(const Uint64* row, Int64 position) {
  ReportingChecks checks{reinterpret_cast<BadIndex*>(row[Code::kBadIndexWord])};
  Code::Evaluate(row, position, checks);
}

template <typename Code, int kThreads, int kElements>
void GatherElements(const Uint64* __restrict__ rows) {
  const Uint64* row = rows + blockIdx.y * Code::kRowWords;
  const Int64 count = row[Code::kCountWord];
  const Int64 first = Int64{blockIdx.x} * (kThreads * kElements) + threadIdx.x;
  if (first >= count) return;

  QuickChecks checks;
  typename Code::Result results[kElements];
#pragma unroll
  for (int i = 0; i < kElements; ++i) {
    const Int64 position = first + i * kThreads;
    results[i] = Code::Evaluate(row, position < count ? position : first, checks);
  }
  auto* output = reinterpret_cast<typename Code::Result*>(row[Code::kOutputWord]);
#pragma unroll
  for (int i = 0; i < kElements; ++i) {
    if (first + i * kThreads < count) output[first + i * kThreads] = results[i];
  }
  if (checks.passed) return;
  for (int i = 0; i < kElements && first + i * kThreads < count; ++i) {
    Report<Code>(row, first + i * kThreads);
  }
}

}  // namespace headrace::gather
