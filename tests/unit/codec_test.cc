#include "wire/codec.h"

#include <random>

#include "headrace/v1/service.pb.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

v1::RunRequest SampleRequest(const std::string& data) {
  v1::RunRequest request;
  v1::SolveRequest& solve = *request.add_steps()->mutable_solve();
  solve.set_atol(0.5);
  solve.mutable_b()->mutable_array()->add_shape(-3);
  solve.mutable_b()->mutable_array()->set_data(data);
  request.add_steps()->mutable_im2col()->mutable_x()->set_data("");
  return request;
}

TEST(Codec, SharesBulkBytesAndSpeaksOrdinaryProtobuf) {
  const std::string data(100'000, 'x');
  const std::string serialised = SampleRequest(data).SerializeAsString();
  v1::RunRequest decoded;
  wire::Payloads payloads;

  ASSERT_THAT(wire::Decode(absl::MakeCordFromExternal(serialised, [] {}), decoded, payloads),
              IsOk());

  const absl::Cord held = payloads.Get(decoded.steps(0).solve().b().array().data());
  EXPECT_EQ(held, data);
  EXPECT_EQ(held.chunk_begin()->data(), serialised.data() + serialised.find(data));
  EXPECT_EQ(wire::Encode(decoded, payloads), serialised);
}

TEST(Codec, AgreesWithProtobufOnDamagedMessages) {
  const std::string whole = SampleRequest("abcdef").SerializeAsString();
  std::mt19937 random(3);
  for (int i = 0; i < 5000; ++i) {
    std::string damaged = whole.substr(0, i % 4 == 0 ? random() % whole.size() + 1 : whole.size());
    damaged[random() % damaged.size()] = static_cast<char>(random());
    v1::RunRequest ours;
    v1::RunRequest theirs;
    wire::Payloads payloads;
    if (!wire::Decode(absl::Cord(damaged), ours, payloads).ok()) continue;
    ASSERT_TRUE(theirs.ParseFromString(damaged));
    ASSERT_EQ(wire::Encode(ours, payloads), theirs.SerializeAsString());
  }
}

TEST(Codec, RefusesAFloodOfEmptyFieldsBeforeParsing) {
  v1::RunRequest flood;
  for (int i = 0; i < 101; ++i) flood.add_steps();
  v1::RunRequest decoded;
  wire::Payloads payloads;

  EXPECT_THAT(
      wire::Decode(absl::Cord(flood.SerializeAsString()), decoded, payloads, {.fields = 100}),
      FailsWith(absl::StatusCode::kResourceExhausted, "message_fields"));
  EXPECT_EQ(decoded.steps_size(), 0);
}

}  // namespace
}  // namespace headrace::testing
