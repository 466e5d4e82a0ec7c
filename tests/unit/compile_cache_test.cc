#include "kernels/backend/compile_cache.h"

#include <future>
#include <thread>

#include "absl/synchronization/notification.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

class CompileCacheTest : public ::testing::Test {
 protected:
  // Compiling "slow" waits for `release_`, "slower" for `release_last_`, and "bad" fails.
  std::future<absl::Status> Get(const std::string& key, Requester requester = {}) {
    std::promise<absl::Status> promise;
    std::future<absl::Status> future = promise.get_future();
    cache_.Get(
        key, requester,
        [this, key]() -> CompileCache::Result {
          ++compilations_;
          if (key == "slow") release_.WaitForNotification();
          if (key.starts_with("slower")) release_last_.WaitForNotification();
          if (key == "bad") return absl::InternalError("bad");
          return std::make_shared<int>();
        },
        [promise = std::move(promise)](const auto& result) mutable {
          promise.set_value(result.status());
        });
    return future;
  }

  void OccupyBothThreads() {
    Get("slow");
    Get("slower");
    while (compilations_ < 2) std::this_thread::yield();
  }

  DeviceCounters counters_;
  std::atomic<int> compilations_ = 0;
  absl::Notification release_;
  absl::Notification release_last_;
  CompileCache cache_{{.entries = 2, .threads = 2, .queued = 3}, counters_};
};

TEST_F(CompileCacheTest, CompilesAKeyOnceWhileOthersGoAhead) {
  std::array waiting = {Get("slow"), Get("slow")};
  EXPECT_THAT(Get("quick").get(), IsOk());
  release_.Notify();

  for (auto& future : waiting) EXPECT_THAT(future.get(), IsOk());
  EXPECT_EQ(counters_.compile_cache_misses, 2);
}

TEST_F(CompileCacheTest, EvictsTheLeastRecentlyUsedAndKeepsNoFailure) {
  for (const char* key : {"a", "b", "a", "c", "bad", "bad", "a"}) Get(key).wait();
  EXPECT_EQ(counters_.compile_cache_misses, 5);
  Get("b").wait();
  EXPECT_EQ(counters_.compile_cache_misses, 6);
  EXPECT_EQ(counters_.compile_cache_entries, 2);
}

TEST_F(CompileCacheTest, ACallerThatFillsTheQueueIsRefusedAndOvertaken) {
  OccupyBothThreads();
  for (const char* key : {"first", "slower 2", "slower 3"}) Get(key);
  EXPECT_THAT(Get("one more").get(), FailsWith(absl::StatusCode::kResourceExhausted, "waiting"));

  auto neighbour = Get("quick", {.caller = 1});
  release_.Notify();
  EXPECT_THAT(neighbour.get(), IsOk());
  release_last_.Notify();
}

TEST_F(CompileCacheTest, CompilesOnlyWhatSomebodyStillWaitsFor) {
  OccupyBothThreads();
  const std::atomic<bool> abandoned = true;
  auto unwanted = Get("unwanted", {.abandoned = &abandoned});
  Get("shared", {.abandoned = &abandoned});
  auto wanted = Get("shared");
  release_.Notify();

  EXPECT_TRUE(absl::IsCancelled(unwanted.get()));
  EXPECT_THAT(wanted.get(), IsOk());
  EXPECT_EQ(compilations_, 3);
  release_last_.Notify();
}

}  // namespace
}  // namespace headrace::testing
