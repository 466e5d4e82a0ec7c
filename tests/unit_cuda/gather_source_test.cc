#include "kernels/cuda/gather/source.h"
#include "kernels/cuda/nvrtc.h"
#include "kernels/gather/lowering.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

std::string SourceFor(absl::string_view text, absl::string_view name, DType dtype) {
  const gather::Request request = {
      .expression = text,
      .arguments = {{name, Must(TensorType::Make(dtype, {4, 3}))},
                    {"i", Must(TensorType::Make(DType::kInt32, {5}))}}};
  return cuda::GatherSource(
      Must(gather::Lower(Must(gather::BuildGraph(request)), 2, request.mode)).expression);
}

TEST(GatherSource, HoldsNoneOfTheCallersText) {
  EXPECT_EQ(SourceFor("asm[i] * 1.25", "asm", DType::kFloat32),
            SourceFor("(x[ i ]*7e9)", "x", DType::kFloat32));
}

TEST(GatherSource, CompilesWithoutAGpu) {
  for (const DType dtype : {DType::kInt8, DType::kUint64, DType::kFloat16, DType::kFloat64}) {
    EXPECT_THAT(
        cuda::CompileToCubin(
            SourceFor("where((a[i] > 1) & ~(a[0] == 2), -a[i] * 2, a[i] / 3)", "a", dtype), 90),
        IsOk());
  }
}

}  // namespace
}  // namespace headrace::testing
