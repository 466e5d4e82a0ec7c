#include "server/host_memory.h"

#include <unistd.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "tests/support/matchers.h"

namespace headrace::testing {
namespace {

class HostMemoryTest : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  const std::filesystem::path root_ =
      absl::StrCat(::testing::TempDir(), "headrace-cgroup-", getpid());
};

TEST_F(HostMemoryTest, TakesTheTightestCgroupAboveTheProcess) {
  Write("proc/self/cgroup", "0::/pod/server\n");
  Write("sys/fs/cgroup/pod/server/memory.max", "max\n");
  Write("sys/fs/cgroup/pod/memory.max", "1000000\n");
  Write("sys/fs/cgroup/memory.max", "2000000\n");
  EXPECT_EQ(AllowedHostBytes(root_), 1'000'000);
}

TEST_F(HostMemoryTest, ReadsVersionOneInAContainer) {
  Write("proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/abc\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000000\n");
  EXPECT_EQ(AllowedHostBytes(root_), 3'000'000);
}

TEST(ChooseHostBytes, StaysWithinWhatIsAllowed) {
  EXPECT_EQ(Must(ChooseHostBytes(std::nullopt, int64_t{1} << 40)), int64_t{8} << 30);
  EXPECT_EQ(Must(ChooseHostBytes(std::nullopt, 1000)), 400);
  EXPECT_THAT(ChooseHostBytes(2048, 1024), IsInvalid("may have only 1 KiB"));
}

}  // namespace
}  // namespace headrace::testing
