#include "tests/support/back_ends.h"

namespace headrace::testing {
namespace {

using StreamTest = BackEndTest;
ON_EVERY_BACK_END(StreamTest);

TEST_P(StreamTest, BytesSurviveTheRoundTripAtEverySize) {
  const std::unique_ptr<Stream> stream = Must(device().NewStream(Priority::kLow));
  std::vector<int64_t> sizes = {0, 1, 257, Stream::kPackedBytes + 1,
                                20 * BlockPool::kBlockBytes + 3};
  sizes.insert(sizes.end(), 20, Stream::kPackedBytes - 1);  // More than one block of them.
  std::vector<std::string> sent;
  std::vector<std::string> received(sizes.size(), "unset");
  for (size_t i = 0; i < sizes.size(); ++i) {
    sent.push_back(RandomBits(DType::kUint8, {sizes[i]}, i).bytes);
    const Buffer buffer = Must(stream->Upload(absl::Cord(sent.back())));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kAlignmentBytes, 0);
    stream->Download(buffer,
                     [&to = received[i]](const absl::Cord& bytes) { to = std::string(bytes); });
  }

  ASSERT_THAT(stream->Wait(), IsOk());
  EXPECT_TRUE(received == sent);
}

TEST_P(StreamTest, AFailureComesOutOfOneWaitOnly) {
  struct NoSuchKernel {};
  const std::unique_ptr<Stream> stream = Must(device().NewStream(Priority::kHigh));
  stream->Launch(NoSuchKernel{});
  stream->Download(Must(stream->AllocatePacked(8)),
                   [](const absl::Cord&) { ADD_FAILURE() << "delivered"; });

  EXPECT_THAT(stream->Wait(), FailsWith(absl::StatusCode::kInternal, "has no kernel"));
  EXPECT_THAT(stream->Wait(), IsOk());
}

}  // namespace
}  // namespace headrace::testing
