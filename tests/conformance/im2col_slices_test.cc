// Work that is too long for one slice: how it is cut, and that the parts add up to the whole.
#include "kernels/im2col/kernels.h"
#include "tests/conformance/im2col_cases.h"
#include "tests/support/back_ends.h"
#include "tests/support/deferred_device.h"

namespace headrace::testing {
namespace {

class Im2colSlicesTest : public BackEndTest {
 protected:
  template <typename Kernel>
  std::vector<float> RunInParts(Kernel kernel, int64_t images, const HostTensor& input,
                                int64_t count) const {
    constexpr int64_t kParts = 7;
    const std::unique_ptr<Stream> stream = Must(device().NewStream(Priority::kLow));
    const Buffer from = Must(stream->Upload(absl::Cord(input.bytes)));
    const Buffer to = Must(stream->Upload(absl::Cord(std::string(count * sizeof(float), '\xff'))));
    kernel.batches = {.rows = {{from.data(), to.data(), images}}, .count = 1, .parts = kParts};
    for (; kernel.batches.part < kParts; ++kernel.batches.part) stream->Launch(kernel);
    return Must(stream->Read<float>(to, count));
  }
};
ON_EVERY_BACK_END(Im2colSlicesTest);

TEST_P(Im2colSlicesTest, PartsAddUpToTheWhole) {
  std::mt19937 random(9);
  for (int i = 0; i < 30; ++i) {
    const Im2colCase c = RandomCase(random);
    SCOPED_TRACE(Describe(c));
    const WindowMap map = Must(WindowMap::Make(OptionsOf(c), c.channels, SpatialShape(c)));
    std::vector<float> x(c.images * map.image_elements());
    for (float& value : x) value = static_cast<float>(random() % 100);
    const HostTensor images = HostTensor::Of(DType::kFloat32, x);
    const HostTensor patches = {Must(TensorType::Make(DType::kFloat32, PatchShape(c))),
                                reference::Im2col(c, images.bytes, std::string(4, '\0'))};

    EXPECT_TRUE(RunInParts(Im2colKernel{.map = map, .element_bytes = 4}, c.images, images,
                           patches.type.elements()) == patches.As<float>());
    EXPECT_TRUE(RunInParts(Col2imKernel{.map = map, .dtype = DType::kFloat32}, c.images, patches,
                           std::ssize(x)) == reference::Col2im(c, patches.As<float>()));
  }
}

TEST(Im2colTask, CutsALongItemUpAndFinishesItsNeighbours) {
  DeferredDevice device;
  Im2colCase c = {.axes = {{1000, 100}}};
  std::vector<Problem> problems;
  for (const int images : {1, 2, 50, 3}) {
    c.images = images;
    const HostTensor x = RandomBits(DType::kFloat64, ImageShape(c), images);
    problems.push_back({Must(PlanIm2col(x.type, OptionsOf(c), {})), {x}});
  }
  ASSERT_GT(problems[2].plan->summary().work, device.description().slice_work);

  const auto answers = RunBatch(device, problems);

  EXPECT_EQ(device.counters().launches, 4);  // The first two, each half of the third, the last.
  for (size_t i = 0; i < problems.size(); ++i) {
    const HostTensor& x = problems[i].inputs[0];
    c.images = x.type.shape()[0];
    EXPECT_TRUE(Must(answers[i]).outputs[0].bytes ==
                reference::Im2col(c, x.bytes, std::string(8, '\0')))
        << i;
  }
}

}  // namespace
}  // namespace headrace::testing
