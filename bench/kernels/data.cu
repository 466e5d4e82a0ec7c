// Making and comparing data on the GPU.
#include <thrust/equal.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"

namespace headrace::bench {
namespace {

// A well-mixed fraction in [0, 1) for each position, times `scale`.
template <typename T>
struct Noise {
  uint64_t seed;
  double scale;

  __device__ T operator()(uint64_t position) const {
    uint64_t bits = position + (seed << 40);
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
    return static_cast<T>(static_cast<double>(bits >> 11) * 0x1p-53 * scale);
  }
};

template <typename T>
Buffer Tabulate(Stream& stream, int64_t count, Noise<T> noise) {
  Buffer buffer = Must(stream.Allocate(count * sizeof(T)));
  thrust::tabulate(thrust::cuda::par.on(cuda::Handle(stream)), buffer.as<T>(),
                   buffer.as<T>() + count, noise);
  return buffer;
}

}  // namespace

Buffer RandomReals(Stream& stream, const TensorType& type, unsigned seed) {
  if (type.dtype() == DType::kFloat64) return Tabulate<double>(stream, type.elements(), {seed, 1});
  return Tabulate<float>(stream, CeilDiv(type.bytes(), 4), {seed, 1});
}

Buffer RandomIndices(Stream& stream, int64_t count, int64_t limit, bool sorted) {
  Buffer indices = Tabulate<int>(stream, count, {99, static_cast<double>(limit)});
  int* const first = indices.as<int>();
  if (sorted) thrust::sort(thrust::cuda::par.on(cuda::Handle(stream)), first, first + count);
  return indices;
}

bool SameBits(Stream& stream, const Buffer& a, const Buffer& b) {
  return a.size() == b.size() && thrust::equal(thrust::cuda::par.on(cuda::Handle(stream)),
                                               a.as<char>(), a.as<char>() + a.size(), b.as<char>());
}

}  // namespace headrace::bench
