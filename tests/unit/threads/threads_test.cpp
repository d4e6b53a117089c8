// The tests in this folder make threads contend. Plain values that they share show TSan any missing order.

#include <latch>

#include "agent/threads/pool.h"
#include "agent/threads/worker.h"
#include "tests/unit/support/crowd.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll {
namespace {

constexpr int kRounds = 500;

TEST(Threads, AWorkerSeesTheLastChangeHoweverPokesMerge) {
  Shared<int> changes;
  std::atomic<int> seen = 0;
  Worker worker;
  worker.start("test", [&] {
    seen = changes.get();
    return Worker::kUntilPoked;
  });
  in_a_crowd([&](int) {
    for (int round = 0; round < kRounds; ++round) {
      changes.write([](int& count) { ++count; });
      worker.poke();
    }
  });
  EXPECT_TRUE(eventually([&] { return seen == kCrowd * kRounds; }));
}

TEST(Threads, AWorkerStopsAtAnyMomentAndStartsAgain) {
  Worker worker;
  int steps = 0;
  for (int round = 0; round < 50; ++round) {
    const int before = steps;
    std::latch stepped(1);
    worker.start("test", [&] {
      if (steps++ == before) stepped.count_down();
      return round % 2 == 0 ? Worker::kUntilPoked : 0s;
    });
    stepped.wait();
    worker.stop();
    EXPECT_GT(steps, before);
  }
}

TEST(Threads, JobsOfOneKeyNeverOverlapAndAllThatStartedFinish) {
  std::array<int, 2> ran{};
  std::atomic<int> started = 0;
  Jobs jobs;
  in_a_crowd([&](int member) {
    for (int round = 0; round < kRounds; ++round) {
      const int key = round % 2;
      if (jobs.start(std::to_string(key), [&ran, key] { ++ran[key]; })) ++started;
      if (member == 0 && round == kRounds / 2) jobs.stop();
      if (round % 50 == 0) std::this_thread::sleep_for(1ms);
    }
  });
  EXPECT_GT(started, 1);
  EXPECT_EQ(ran[0] + ran[1], started);
}

TEST(Threads, APoolRunsEachTaskThatItTookOnce) {
  Shared<int> ran;
  std::atomic<int> taken = 0;
  Pool pool(3, 16);
  in_a_crowd([&](int) {
    for (int round = 0; round < kRounds; ++round) {
      if (pool.add([&ran] { ran.write([](int& count) { ++count; }); })) ++taken;
    }
  });
  EXPECT_TRUE(eventually([&] { return ran.get() >= taken; }));
  pool.stop();
  EXPECT_EQ(ran.get(), taken);
}

}  // namespace
}  // namespace plimsoll
