// a[i] * b[i] + 0.5, against Thrust's transform over permutation iterators.
#include <thrust/execution_policy.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/transform.h>

#include "bench/kernels/harness.h"
#include "kernels/cuda/runtime.h"
#include "kernels/gather/plan.h"

namespace headrace::bench {
namespace {

struct ProductPlusHalf {
  __device__ float operator()(float a, float b) const { return a * b + 0.5F; }
};

}  // namespace

void Gather(Stream& stream) {
  const TensorType source = Must(TensorType::Make(DType::kFloat32, {1 << 28}));
  const TensorType index = Must(TensorType::Make(DType::kInt32, {1 << 26}));
  const Buffer a = RandomReals(stream, source, 1);
  const Buffer b = RandomReals(stream, source, 2);
  const Buffer expected = Must(stream.Allocate(index.bytes()));
  const auto plan =
      Must(PlanGather({"a[i] * b[i] + 0.5", {{"a", source}, {"b", source}, {"i", index}}}));
  for (const bool sorted : {true, false}) {
    const Buffer i = RandomIndices(stream, index.elements(), source.elements(), sorted);
    const Timed ours = TimePlan(stream, *plan, {a, b, i});
    const double thrust = Seconds(stream, [&] {
      const auto from_a = thrust::make_permutation_iterator(a.as<float>(), i.as<int>());
      thrust::transform(thrust::cuda::par_nosync.on(cuda::Handle(stream)), from_a,
                        from_a + index.elements(),
                        thrust::make_permutation_iterator(b.as<float>(), i.as<int>()),
                        expected.as<float>(), ProductPlusHalf());
    });
    if (!SameBits(stream, ours.outputs[0], expected))
      Check(absl::DataLossError("gather differs from Thrust"));
    const double billions = 1e-9 * static_cast<double>(index.elements());
    Report(sorted ? "gather sorted" : "gather random", "G indices/s", billions / ours.seconds,
           "Thrust", billions / thrust);
  }
}

}  // namespace headrace::bench
