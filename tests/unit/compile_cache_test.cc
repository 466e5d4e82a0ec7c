#include "kernels/backend/compile_cache.h"

#include <future>

#include "absl/synchronization/notification.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

class CompileCacheTest : public ::testing::Test {
 protected:
  // Compiling "slow" waits for `release_`, and compiling "bad" fails.
  std::future<absl::Status> Get(const std::string& key) {
    std::promise<absl::Status> promise;
    std::future<absl::Status> future = promise.get_future();
    cache_.Get(
        key,
        [this, key]() -> CompileCache::Result {
          if (key == "slow") release_.WaitForNotification();
          if (key == "bad") return absl::InternalError("bad");
          return std::make_shared<int>();
        },
        [promise = std::move(promise)](const auto& result) mutable {
          promise.set_value(result.status());
        });
    return future;
  }

  DeviceCounters counters_;
  absl::Notification release_;
  CompileCache cache_{{.entries = 2}, counters_};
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

}  // namespace
}  // namespace headrace::testing
