// im2col on the layers of well-known networks, against a plain copy of as many bytes.
#include "bench/kernels/harness.h"
#include "kernels/im2col/plan.h"

namespace headrace::bench {

void Im2col(Stream& stream) {
  struct Layer {
    const char* name;
    int64_t images, channels, side, kernel, stride, padding;
  };
  const double copy = CopyBandwidth(stream);
  for (const Layer& layer :
       {Layer{"stem", 64, 3, 224, 7, 2, 3}, Layer{"res2", 64, 64, 56, 3, 1, 1}}) {
    const TensorType x = Must(
        TensorType::Make(DType::kFloat32, {layer.images, layer.channels, layer.side, layer.side}));
    for (const PatchLayout layout : {PatchLayout::kColumns, PatchLayout::kRows}) {
      const auto plan = Must(PlanIm2col(x,
                                        {.kernel = {layer.kernel},
                                         .stride = {layer.stride},
                                         .padding = {{layer.padding, layer.padding}},
                                         .layout = layout},
                                        {}));
      const Timed timed = TimePlan(stream, *plan, {RandomReals(stream, x, 1)});
      Report(
          absl::StrCat("im2col ", layer.name, layout == PatchLayout::kRows ? " rows" : " columns"),
          "GB/s", 1e-9 * static_cast<double>(x.bytes() + timed.outputs[0].size()) / timed.seconds,
          "copy", 1e-9 * copy);
    }
  }
}

}  // namespace headrace::bench
