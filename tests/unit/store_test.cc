#include "server/store/store.h"

#include <thread>

#include "server/store/incoming_tensor.h"
#include "tests/support/deferred_device.h"
#include "tests/support/host_tensor.h"

namespace headrace::testing {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

class StoreTest : public ::testing::Test {
 protected:
  std::string NewId() const { return store_.IdFor(Must(Store::KeyOrRandom("")), "0"); }

  absl::StatusOr<Value> Upload(const HostTensor& tensor) {
    ASSIGN_OR_RETURN(const auto arriving,
                     incoming_.Claim(NewId(), tensor.type, 0, tensor.type.bytes()));
    RETURN_IF_ERROR(arriving->Write(0, absl::Cord(tensor.bytes)));
    return incoming_.Complete(arriving, tensor.type.bytes())->values[0];
  }

  bool Holds(const Value& value, const HostTensor& tensor) {
    return Must(residency_.Read(value.Locate(), 0, value.type().bytes())) == tensor.bytes;
  }

  DeferredDevice device_{4 * kMebibyte};
  Budget host_{"host memory", 8 * kMebibyte};
  Residency residency_{{&device_}, host_};
  IncomingTensors incoming_{residency_};
  absl::Time now_ = absl::UnixEpoch();
  Store store_{absl::Minutes(10), [this] { return now_; }};
};

TEST_F(StoreTest, AnIdIsItsOwnersAloneAndLivesWhileItIsUsed) {
  const std::string id = NewId();
  store_.Put("ann", id, {});
  EXPECT_EQ(store_.Find("bob", id).status(), store_.Find("ann", NewId()).status());
  EXPECT_FALSE(store_.Free("bob", id));

  for (const int minutes : {9, 9, 11}) {
    now_ += absl::Minutes(minutes);
    store_.Expire();
    EXPECT_EQ(store_.Find("ann", id).ok(), minutes < 10);
  }
  EXPECT_THAT(Store(absl::Minutes(1)).Find("ann", id),
              FailsWith(absl::StatusCode::kNotFound, "restart"));
}

TEST_F(StoreTest, UndoingAnAttemptSparesItsRetry) {
  const std::string id = NewId();
  auto undo_first = store_.Put("ann", id, {});
  auto undo_retry = store_.Put("ann", id, {});

  undo_first();
  EXPECT_EQ(store_.usage().ids, 1);
  undo_retry();
  EXPECT_EQ(store_.usage().ids, 0);
}

TEST_F(StoreTest, SpillsWhatIsIdleButNotWhatIsInUse) {
  const HostTensor tensor = RandomBits(DType::kUint8, {kMebibyte}, 1);
  const Value used = Must(Upload(tensor));
  const Value idle = Must(Upload(tensor));
  const Location in_use = used.Locate();

  EXPECT_THAT(residency_.MakeRoom(device_, 7 * kMebibyte / 2),
              FailsWith(absl::StatusCode::kResourceExhausted, ""));
  EXPECT_EQ(residency_.spilled_bytes(), 0);
  EXPECT_THAT(residency_.MakeRoom(device_, 5 * kMebibyte / 2), IsOk());

  EXPECT_EQ(used.Locate().device, &device_);
  EXPECT_EQ(idle.Locate().device, nullptr);
  EXPECT_TRUE(Holds(idle, tensor));
}

TEST_F(StoreTest, RefusesOnceBothAreFullAndLosesNothingWhileValuesMove) {
  std::vector<std::pair<Value, HostTensor>> stored;
  absl::Status last;
  for (unsigned seed = 0; last.ok(); ++seed) {
    const HostTensor tensor = RandomBits(DType::kUint8, {kMebibyte / 2}, seed);
    const absl::StatusOr<Value> value = Upload(tensor);
    if (last = value.status(); last.ok()) stored.emplace_back(*value, tensor);
  }
  EXPECT_THAT(last, FailsWith(absl::StatusCode::kResourceExhausted, "freed"));
  ASSERT_GT(stored.size(), 16);
  stored.pop_back();  // Room to swap through.

  const auto visit_all = [&] {
    for (const auto& [value, tensor] : stored) {
      EXPECT_THAT(residency_.Bring(value, device_), IsOk());
      EXPECT_TRUE(Holds(value, tensor));
    }
  };
  const std::jthread other(visit_all);
  visit_all();
}

TEST_F(StoreTest, APartThatIsSentTwiceNeverCompletesATensor) {
  const TensorType type = Must(TensorType::Make(DType::kUint8, {100}));
  EXPECT_FALSE(incoming_.Complete(Must(incoming_.Claim("t", type, 0, 50)), 50).has_value());
  EXPECT_FALSE(incoming_.Complete(Must(incoming_.Claim("t", type, 0, 50)), 50).has_value());

  incoming_.ExpireIdleSince(absl::InfiniteFuture());
  EXPECT_EQ(device_.memory().used_bytes(), 0);
}

}  // namespace
}  // namespace headrace::testing
