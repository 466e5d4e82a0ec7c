// im2col and col2im against a plain copy of as many bytes: on the layers of well-known networks,
// and on geometries drawn at random.
#include <cmath>
#include <random>

#include "absl/strings/str_join.h"
#include "bench/kernels/harness.h"
#include "kernels/im2col/plan.h"

namespace headrace::bench {
namespace {

constexpr unsigned kSeed = 5930;  // Not one that the kernels were tuned on.

struct Case {
  std::string name;
  TensorType x;
  Shape size;
  WindowOptions options;
};

const char* LayoutName(PatchLayout layout) {
  return std::array{"columns", "rows", "rows_channels_last"}[static_cast<int>(layout) - 1];
}

std::vector<Case> LayerCases() {
  struct Layer {
    const char* name;
    int64_t images, channels, side, kernel, stride, padding;
  };
  constexpr Layer kLayers[] = {{"stem", 64, 3, 224, 7, 2, 3},   {"res2", 64, 64, 56, 3, 1, 1},
                               {"res4", 256, 256, 14, 3, 1, 1}, {"res5", 256, 512, 7, 3, 1, 1},
                               {"vit", 256, 3, 224, 16, 16, 0}, {"alex", 128, 3, 227, 11, 4, 0},
                               {"photo", 1, 3, 2048, 5, 1, 2}};
  std::vector<Case> cases;
  for (const Layer& l : kLayers) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
      for (const PatchLayout layout : {PatchLayout::kColumns, PatchLayout::kRows}) {
        cases.push_back({absl::StrCat(l.name, " ", Name(dtype), " ", LayoutName(layout)),
                         Must(TensorType::Make(dtype, {l.images, l.channels, l.side, l.side})),
                         {l.side, l.side},
                         {.kernel = {l.kernel},
                          .stride = {l.stride},
                          .padding = {{l.padding, l.padding}},
                          .layout = layout}});
      }
    }
  }
  return cases;
}

// Moves between 100 MB and 1 GB. Strides are at most the kernel, so that most of x is read.
Case RandomCase(std::mt19937& random) {
  const auto draw = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  const DType dtype =
      std::array{DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kFloat64}[draw(0, 3)];
  const int64_t rank = std::array{1, 2, 2, 3}[draw(0, 3)];
  WindowOptions options = {.pad_mode = draw(0, 1) == 0 ? PadMode::kConstant : PadMode::kReflect,
                           .layout = static_cast<PatchLayout>(draw(1, 3)),
                           .channels_last = draw(0, 1) == 1};
  while (true) {
    Shape size;
    options.kernel = options.stride = options.dilation = {};
    options.padding = {};
    for (int a = 0; a < rank; ++a) {
      size.push_back(draw(13, std::array{100'000, 500, 80}[rank - 1]));
      options.kernel.push_back(draw(2, std::array{16, 7, 4}[rank - 1]));
      options.stride.push_back(std::min(draw(1, draw(1, 4)), options.kernel[a]));
      options.dilation.push_back(draw(1, draw(1, 3)));
      options.padding.push_back({draw(0, options.kernel[a] / 2), draw(0, options.kernel[a] / 2)});
    }
    Shape shape = size;
    shape.insert(options.channels_last ? shape.end() : shape.begin(),
                 draw(1, draw(0, 1) == 0 ? 4 : 96));
    shape.insert(shape.begin(), draw(1, 1 << draw(0, 10)));
    const TensorType x = Must(TensorType::Make(dtype, shape));
    const auto plan = PlanIm2col(x, options, {});
    if (!plan.ok() || (*plan)->summary().work < 1e8 || (*plan)->summary().work > 1e9) continue;
    return {
        absl::StrCat(x.ToString(), options.channels_last ? " last" : "", " k",
                     absl::StrJoin(options.kernel, ","), " s", absl::StrJoin(options.stride, ","),
                     " d", absl::StrJoin(options.dilation, ","),
                     options.pad_mode == PadMode::kReflect ? " reflect " : " ",
                     LayoutName(options.layout)),
        x, size, options};
  }
}

// Shares of a copy's rate: the least for each case, and for their geometric mean.
struct Targets {
  std::optional<double> each;
  std::optional<double> mean;
};

// Reports each case's rate in bytes of images and patches, then the geometric mean.
void TimeCases(Stream& stream, bool adjoint, const std::vector<Case>& cases,
               absl::string_view title, const Targets& targets) {
  const double copy = 1e-9 * CopyBandwidth(stream);
  const char* const operation = adjoint ? "col2im " : "im2col ";
  double sum_of_logs = 0;
  for (const Case& c : cases) {
    std::unique_ptr<Plan> plan = Must(PlanIm2col(c.x, c.options, {}));
    const TensorType patches = plan->summary().outputs[0];
    if (adjoint) plan = Must(PlanCol2im(patches, c.size, c.options));
    const Timed timed = TimePlan(stream, *plan, {RandomReals(stream, adjoint ? patches : c.x, 1)});
    const double rate = 1e-9 * static_cast<double>(c.x.bytes() + patches.bytes()) / timed.seconds;
    Report(absl::StrCat(operation, c.name), "GB/s", rate, "copy", copy, targets.each);
    sum_of_logs += std::log(rate);
  }
  Report(absl::StrCat(operation, title, ", geometric mean of ", cases.size()), "GB/s",
         std::exp(sum_of_logs / static_cast<double>(cases.size())), "copy", copy, targets.mean);
}

}  // namespace

void Layers(Stream& stream) {
  TimeCases(stream, /*adjoint=*/false, LayerCases(), "layers", {.each = 0.6, .mean = 0.8});
  TimeCases(stream, /*adjoint=*/true, LayerCases(), "layers", {.mean = 0.6});
}

void Geometries(Stream& stream) {
  std::mt19937 random(kSeed);
  std::vector<Case> drawn;
  while (drawn.size() < 30) drawn.push_back(RandomCase(random));
  TimeCases(stream, /*adjoint=*/false, drawn, "random geometries", {.each = 0.35, .mean = 0.65});
  std::erase_if(drawn, [](const Case& c) { return !IsFloat(c.x.dtype()); });
  TimeCases(stream, /*adjoint=*/true, drawn, "random geometries", {});
}

}  // namespace headrace::bench
