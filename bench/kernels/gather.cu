// Gathers of elements against Thrust's transform over permutation iterators, and of rows against a
// plain copy. bench/gather.py has the peers from PyTorch.
#include <thrust/execution_policy.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"
#include "kernels/gather/plan.h"

namespace headrace::bench {
namespace {

struct ProductPlusHalf {
  __device__ float operator()(float a, float b) const { return a * b + 0.5F; }
};

struct Array {
  TensorType type;
  Buffer buffer;
};
using Arrays = std::vector<std::pair<std::string, Array>>;

Array Reals(Stream& stream, const Shape& shape, unsigned seed) {
  const TensorType type = Must(TensorType::Make(DType::kFloat32, shape));
  return {type, RandomReals(stream, type, seed)};
}

Array Indices(Stream& stream, const Shape& shape, int64_t limit, bool sorted = false) {
  const TensorType type = Must(TensorType::Make(DType::kInt32, shape));
  return {type, RandomIndices(stream, type.elements(), limit, sorted)};
}

Array Range(Stream& stream, int64_t count) {
  const Buffer buffer = Must(stream.Allocate(count * 4));
  thrust::sequence(thrust::cuda::par.on(cuda::Handle(stream)), buffer.as<int>(),
                   buffer.as<int>() + count);
  return {Must(TensorType::Make(DType::kInt32, {count})), buffer};
}

struct Evaluated {
  double seconds;
  Array result;
};

Evaluated Evaluate(Stream& stream, absl::string_view text, const Arrays& arrays) {
  gather::Request request = {.expression = text};
  std::vector<Buffer> inputs;
  for (const auto& [name, array] : arrays) {
    request.arguments.push_back({name, array.type});
    inputs.push_back(array.buffer);
  }
  const auto plan = Must(PlanGather(request));
  const Timed timed = TimePlan(stream, *plan, inputs);
  return {timed.seconds, {plan->summary().outputs[0], timed.outputs[0]}};
}

void Elements(Stream& stream, absl::string_view name, int64_t extent, const Array& i,
              std::optional<double> target = 0.97) {
  const Array a = Reals(stream, {extent}, 1);
  const Array b = Reals(stream, {extent}, 2);
  const Evaluated ours = Evaluate(stream, "a[i] * b[i] + 0.5", {{"a", a}, {"b", b}, {"i", i}});
  const Buffer expected = Must(stream.Allocate(i.type.bytes()));
  const double thrust = Seconds(stream, [&] {
    const auto from_a = thrust::make_permutation_iterator(a.buffer.as<float>(), i.buffer.as<int>());
    const auto from_b = thrust::make_permutation_iterator(b.buffer.as<float>(), i.buffer.as<int>());
    thrust::transform(thrust::cuda::par_nosync.on(cuda::Handle(stream)), from_a,
                      from_a + i.type.elements(), from_b, expected.as<float>(), ProductPlusHalf());
  });
  if (!SameBits(stream, ours.result.buffer, expected)) {
    Check(absl::DataLossError("gather differs from Thrust"));
  }
  const double billions = 1e-9 * static_cast<double>(i.type.elements());
  Report(absl::StrCat("gather ", name), "G indices/s", billions / ours.seconds, "Thrust",
         billions / thrust, target);
}

void AllElements(Stream& stream) {
  constexpr int64_t kExtent = 1 << 28;
  constexpr int64_t kCount = 1 << 26;
  const Array random = Indices(stream, {kCount}, kExtent);
  const Arrays makings = {{"r", random}, {"p", Range(stream, kCount)}};
  Elements(stream, "random", kExtent, random, 2);
  Elements(stream, "random, 2e7 of 5e7", 50'000'000, Indices(stream, {20'000'000}, 50'000'000),
           std::nullopt);
  Elements(stream, "sorted", kExtent, Indices(stream, {kCount}, kExtent, true));
  Elements(stream, "in runs of 64", kExtent,
           Evaluate(stream, "r[p // 64] // 2 + p % 64", makings).result);
  Elements(stream, "of 50,000 distinct", kExtent, Evaluate(stream, "r[r % 50000]", makings).result);
  Elements(stream, "from 2 x 4 MiB", 1 << 20, Indices(stream, {kCount}, 1 << 20));
  Elements(stream, "from 2 x 16 KiB", 1 << 12, Indices(stream, {kCount}, 1 << 12));
}

void AllRows(Stream& stream) {
  const double copy = 1e-9 * CopyBandwidth(stream);
  // `bytes` is the least that must be read.
  const auto report = [&](absl::string_view name, absl::string_view text, const Arrays& arrays,
                          int64_t bytes) {
    const Evaluated ours = Evaluate(stream, text, arrays);
    const auto moved = static_cast<double>(bytes + ours.result.type.bytes());
    Report(absl::StrCat("gather ", name), "GB/s", 1e-9 * moved / ours.seconds, "copy", copy);
  };
  for (const int64_t width : {3, 64, 1000}) {
    const int64_t rows = (1 << 28) / width;
    const Array t = Reals(stream, {rows, width}, 1);
    report(absl::StrCat("rows of ", width), "tanh(t[i]) * 2",
           {{"t", t}, {"i", Indices(stream, {rows}, rows)}}, t.type.bytes());
  }

  const Array t = Reals(stream, {1 << 22, 64}, 1);
  const Array i = Indices(stream, {1 << 22}, 1 << 22);
  const Arrays segments = {{"s", Range(stream, (1 << 17) + 1)}};
  const Array even = Evaluate(stream, "s * 32", segments).result;
  const Array ragged = Evaluate(stream, "where(s < 1000, s, 2**22)", segments).result;
  const int64_t bytes = t.type.bytes();
  report("bags of 32", "segment_sum(t[i], o)", {{"t", t}, {"i", i}, {"o", even}}, bytes);
  report("bags, one huge", "segment_sum(t[i], o)", {{"t", t}, {"i", i}, {"o", ragged}}, bytes);
  report("bags of 32, dense", "sum(t[i], axis=1)",
         {{"t", t}, {"i", Indices(stream, {1 << 17, 32}, 1 << 22)}}, bytes);
  report("sum of all", "sum(t)", {{"t", t}}, bytes);
  report("sums of rows", "sum(t, axis=1)", {{"t", t}}, bytes);
  report("sums of columns", "sum(t, axis=0)", {{"t", t}}, bytes);
  report("argmax of rows", "argmax(t, axis=1)", {{"t", t}}, bytes);
  report("sum of all, float16", "sum(h)",
         {{"h", Evaluate(stream, "float16(t)", {{"t", t}}).result}}, bytes / 2);
  report("differences", "t[:, 1:] - t[:, :-1]", {{"t", t}}, bytes);
}

void Forces(Stream& stream) {
  constexpr int64_t kAtoms = 1'000'000;
  constexpr int64_t kPairs = 50 * kAtoms;
  const Evaluated ours =
      Evaluate(stream,
               "d = x[i] - x[j]; r2 = sum(d * d, axis=-1); s = 1 / (r2 * r2 * r2)\n"
               "segment_sum((24 * (2 * s * s - s) / r2)[:, None] * d, o)",
               {{"x", Reals(stream, {kAtoms, 3}, 1)},
                {"i", Evaluate(stream, "p // 50", {{"p", Range(stream, kPairs)}}).result},
                {"j", Indices(stream, {kPairs}, kAtoms)},
                {"o", Evaluate(stream, "s * 50", {{"s", Range(stream, kAtoms + 1)}}).result}});
  Report("gather Lennard-Jones", "G pairs/s", 1e-9 * kPairs / ours.seconds, "reading i and j",
         1e-9 * CopyBandwidth(stream) / 8);
}

void Branches(Stream& stream) {
  const Array x = Reals(stream, {1 << 26}, 1);
  const Array random = Reals(stream, {1 << 26}, 2);
  const auto rate = [&](const Array& c) {
    const Evaluated ours = Evaluate(stream,
                                    "where(c < 0.25, exp(x), where(c < 0.5, sqrt(x), "
                                    "where(c < 0.75, log(x + 1), x * x)))",
                                    {{"c", c}, {"x", x}});
    return 1e-9 * static_cast<double>(x.type.elements()) / ours.seconds;
  };
  Report("gather where, random conditions", "G elements/s", rate(random), "uniform ones",
         rate(Evaluate(stream, "c / 4 + 0.75", {{"c", random}}).result), 0.95);
}

}  // namespace

void Gather(Stream& stream) {
  AllElements(stream);
  AllRows(stream);
  Forces(stream);
  Branches(stream);
}

}  // namespace headrace::bench
