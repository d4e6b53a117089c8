#include <unistd.h>

#include <latch>
#include <thread>

#include "agent/daemon/guard/lifter.h"
#include "agent/daemon/guard/mailbox.h"
#include "agent/daemon/guard/memory_sensor.h"
#include "agent/daemon/guard/pace.h"
#include "agent/resize/rescue.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::daemon {
namespace {

constexpr Time kStart{1h};

TEST(Mailbox, DeliversEverythingInOrderThroughASmallBox) {
  constexpr int kMessages = 10'000;
  Mailbox<int, 4> box;
  const std::jthread sender([&box] {
    for (int message = 0; message < kMessages; ++message) {
      while (!box.send(message)) std::this_thread::yield();
    }
  });
  for (int expected = 0; expected < kMessages; std::this_thread::yield()) {
    box.receive_all([&expected](int message) { EXPECT_EQ(message, expected++); });
  }
}

TEST(Pace, QuickensOnlyWhenMemoryMovesNearTheLine) {
  const auto timer = [](Bytes available, Bytes growth) {
    return pace_for(
               {.available = available, .kubelet_available = available, .recent_growth_per_second = growth},
               {.line = 300_MiB}, true, false)
        .timer;
  };
  EXPECT_EQ(timer(8_GiB, 1_GiB), 1s);
  EXPECT_EQ(timer(301_MiB, {}), 50ms);
  EXPECT_EQ(timer(301_MiB, 10_MiB), 2ms);
}

TEST(DutyCycle, AllowsABurstAndThenAFifth) {
  DutyCycle duty;
  Time now = kStart;
  EXPECT_EQ(duty.rest_after(now - 10ms, now), 0s);
  for (int pass = 0; pass < 10'000; ++pass) now += 1ms + duty.rest_after(now, now + 1ms);
  EXPECT_NEAR(10 / seconds_in(now - kStart), 0.2, 0.01);
}

class Sensor : public ::testing::Test {
 protected:
  void set_kernel(Bytes available, Bytes on_free_lists) const {
    const std::int64_t page = ::sysconf(_SC_PAGESIZE);
    proc_.write(
        "meminfo",
        fmt::format(
            "MemTotal: 2097152 kB\nMemAvailable: {} kB\nActive(file): 0 kB\nAnonPages: 0 kB\nShmem: 0 kB\n"
            "SUnreclaim: 0 kB\nKernelStack: 0 kB\nPageTables: 0 kB\n",
            available.count >> 10));
    proc_.write("zoneinfo",
                fmt::format(" low {}\n count: {}\n", (50_MiB).count / page, on_free_lists.count / page));
  }

  Bytes available(MemorySensor& sensor) const {
    Snapshot snapshot;
    PodTable table;
    table.lines[Signal::kMemory].explicit_line = {.quantity = 300_MiB};
    sensor.read_signals(table, kStart, false, snapshot);
    return as_bytes(snapshot.signals.at(0).available);
  }

  const Scratch proc_;
};

TEST_F(Sensor, FreePagesParkedOnCpusAreNoShortage) {
  set_kernel(250_MiB, 200_MiB);
  MemorySensor sensor(proc_.root());
  EXPECT_EQ(available(sensor), 400_MiB);
}

TEST_F(Sensor, WhatASmallVictimFreedCountsThoughMemAvailableMissesIt) {
  set_kernel(298_MiB, 10_MiB);
  MemorySensor sensor(proc_.root());
  EXPECT_EQ(available(sensor), 298_MiB);
  sensor.expect_freed_memory(kStart);
  set_kernel(298_MiB, 30_MiB);
  EXPECT_EQ(available(sensor), 318_MiB);
}

// Plain files stand in for the cgroups of a pod with one braked container, limited to 128 MiB.
class Lifting : public ::testing::Test {
 protected:
  using Result = report::Braked::Result;

  Lifting() {
    pod_.write("memory.max", "134217728");
    pod_.write("app/memory.max", "134217728");
    pod_.write("app/memory.high", std::to_string(resize::brake_for(128_MiB).count));
    pod_.write("app/memory.current", std::to_string(resize::brake_for(128_MiB).count));
    pod_.write("app/memory.events", "high 1\n");
    set_cache({});
    brake_ = {"uid",
              "app",
              std::make_shared<BrakeHandle>(pod_.root() / "app"),
              std::make_shared<PodHandle>(pod_.root()),
              128_MiB,
              128_MiB,
              256_MiB};
    brake_.handle->armed = true;
  }

  void set_cache(Bytes cache) const {
    pod_.write(
        "app/memory.stat",
        fmt::format(
            "shmem 0\ninactive_file {}\nactive_file 0\nslab_reclaimable 0\nworkingset_refault_file 0\n",
            cache.count));
  }

  void tend(Lifter::Room room, Duration later = {}) {
    lifter_.replace(std::make_shared<BrakeTable>(BrakeTable{brake_}));
    room_ = room;
    lifter_.tend(kByBrake, kStart + later);
  }

  Bytes limit() const { return {*brake_.handle->limit.read_number()}; }
  bool released() const { return brake_.handle->high.read_number() == cgroups::kUnlimited; }

  const Scratch pod_;
  Brake brake_;
  std::vector<Result> results_;
  const Poller poller_;
  const Reporter reporter_ = [this](const Report& report) {
    results_.push_back(std::get<report::Braked>(report).result);
  };
  Lifter::Room room_;
  Lifter lifter_{poller_, reporter_, nullptr, [this] { return room_; }};
};

TEST_F(Lifting, RealDemandLiftsTheContainerAndItsPod) {
  tend({1_GiB});
  EXPECT_THAT(results_, ElementsAre(Result::kLifted));
  EXPECT_EQ(limit(), 256_MiB);
  EXPECT_EQ(brake_.handle->pod_limit.read_number(), (256_MiB).count);
  EXPECT_TRUE(released());
}

TEST_F(Lifting, CacheDoesNot) {
  set_cache(30_MiB);
  tend({1_GiB});
  EXPECT_THAT(results_, IsEmpty());
  EXPECT_FALSE(released());
}

TEST_F(Lifting, AGuaranteedPodAlsoNeedsRoomForItsRequest) {
  brake_.request_follows = true;
  tend({1_GiB, 1_MiB});
  EXPECT_THAT(results_, ElementsAre(Result::kNoRoom));
  EXPECT_EQ(limit(), 128_MiB);
  EXPECT_TRUE(released());
}

TEST_F(Lifting, ALiftWaitsForAnUpdateInFlight) {
  std::latch locked(1);
  std::latch done(1);
  const std::jthread update([&] {
    const std::scoped_lock lock(brake_.pod_handle->updating);
    locked.count_down();
    done.wait();
  });
  locked.wait();
  tend({1_GiB});
  EXPECT_EQ(limit(), 128_MiB);
  EXPECT_FALSE(released());
  tend({1_GiB}, 2s);
  EXPECT_THAT(results_, ElementsAre(Result::kWaitedTooLong));
  EXPECT_TRUE(released());
  done.count_down();
}

TEST_F(Lifting, UnderAQuotaTheGuardOnlyAsks) {
  brake_.record_first = true;
  tend({1_GiB});
  EXPECT_THAT(results_, ElementsAre(Result::kAskedForLift));
  EXPECT_EQ(limit(), 128_MiB);
}

TEST_F(Lifting, ALimitThatSomebodyRaisedIsNotLoweredToTheCeiling) {
  pod_.write("app/memory.max", "1073741824");
  tend({1_GiB});
  EXPECT_EQ(limit(), 1_GiB);
  EXPECT_TRUE(released());
}

}  // namespace
}  // namespace plimsoll::daemon
