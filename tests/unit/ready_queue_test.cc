#include "server/scheduling/ready_queue.h"

#include <gmock/gmock.h>

namespace headrace {
namespace {

using ::testing::ElementsAre;

TEST(ReadyQueue, CallersTakeTurns) {
  ReadyQueue<int> queue;
  for (const int work : {1, 2, 3}) queue.Push({.caller = 1}, work);
  queue.Push({.caller = 2}, 4);

  for (const int expected : {1, 4, 2, 3}) EXPECT_THAT(queue.Pop(8, 1), ElementsAre(expected));
  EXPECT_TRUE(queue.empty());
}

TEST(ReadyQueue, BatchesAnyonesWorkWithTheSameKey) {
  ReadyQueue<int> queue;
  queue.Push({1, "a"}, 1);
  queue.Push({1, "b"}, 2);
  queue.Push({2, "a"}, 3);
  queue.Push({3, "a"}, 4);

  EXPECT_THAT(queue.Pop(2, 1), ElementsAre(1, 3));
  EXPECT_THAT(queue.Pop(2, 1), ElementsAre(4));
  EXPECT_THAT(queue.Pop(2, 1), ElementsAre(2));
}

TEST(ReadyQueue, BoundsABatchByCostButAlwaysGivesOne) {
  ReadyQueue<int> queue;
  for (const int cost : {9, 2, 2, 2}) queue.Push({1, "a", static_cast<double>(cost)}, cost);

  EXPECT_THAT(queue.Pop(8, 5), ElementsAre(9));
  EXPECT_THAT(queue.Pop(8, 5), ElementsAre(2, 2));
}

TEST(ReadyQueue, ExtractedWorkLeavesItsTurnAndItsBatch) {
  ReadyQueue<int> queue;
  for (const int work : {1, 2, 3}) queue.Push({static_cast<uint64_t>(work), "a"}, work);

  EXPECT_THAT(queue.Extract([](int work) { return work == 1; }), ElementsAre(1));
  EXPECT_THAT(queue.Pop(8, 1), ElementsAre(2, 3));
  EXPECT_TRUE(queue.empty());
}

}  // namespace
}  // namespace headrace
