#include "agent/daemon/uplink/live_meter.h"
#include "agent/daemon/uplink/outbox.h"
#include "agent/daemon/uplink/usage_meter.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::daemon {
namespace {

class OutboxTest : public testing::Test {
 protected:
  void write_entry(const std::string& time) {
    v1::JournalEntry entry;
    entry.set_time(time);
    ASSERT_EQ(error_of(journal.append(entry.SerializeAsString())), "ok");
  }

  std::vector<std::string> drain() {
    std::vector<std::string> sent;
    while (const auto message = outbox.next()) {
      sent.push_back(message->has_summary() ? std::to_string(message->summary().sequence())
                                            : message->entry().entry().time());
    }
    return sent;
  }

  static v1::Cursor cursor(std::uint64_t run, std::uint64_t summary, std::uint64_t entry, const char* time) {
    v1::Cursor stored;
    stored.set_run(run);
    stored.set_summary(summary);
    stored.set_entry(entry);
    stored.set_entry_time(time);
    return stored;
  }

  Scratch scratch;
  journal::File journal{scratch.root() / "journal", 64 << 10};
  Outbox outbox{journal, /*run=*/7};
};

TEST_F(OutboxTest, ANewStreamGetsWhatTheAggregatorLacks) {
  for (const char* time : {"noon", "dusk"}) {
    outbox.add({});
    write_entry(time);
  }
  outbox.resume({});
  EXPECT_THAT(drain(), ElementsAre("1", "2", "noon", "dusk"));
  outbox.resume(cursor(6, 100, 1, "in another journal"));
  EXPECT_THAT(drain(), ElementsAre("1", "2", "noon", "dusk"));
  outbox.resume(cursor(7, 1, 1, "noon"));
  EXPECT_THAT(drain(), ElementsAre("2", "dusk"));
}

TEST_F(OutboxTest, TheOldestSummariesGoWhenItIsFullAndFewAreOnTheWay) {
  v1::Summary summary;
  summary.add_pods()->set_name(std::string((Outbox::kCapacity / 101).count, 'x'));
  for (int i = 0; i < 150; ++i) outbox.add(summary);
  EXPECT_EQ(outbox.waiting(), 100);
  EXPECT_EQ(outbox.dropped(), 50);
  EXPECT_EQ(drain().size(), Outbox::kWindow);
  outbox.acknowledge(cursor(7, 51, 0, ""));
  EXPECT_THAT(drain(), ElementsAre(std::to_string(51 + Outbox::kWindow)));
}

// Its containers died too soon to be seen.
TEST(UsageMeter, AKillGoesToTheOnlyContainerWhoseLimitThePodReached) {
  const Scratch scratch;
  PodEntry entry{.pod = {.uid = "uid",
                         .containers = {{.name = "large", .resources = {.memory = {.limit = 1_GiB}}},
                                        {.name = "small", .resources = {.memory = {.limit = 32_MiB}}}}},
                 .cgroup = scratch.root()};
  UsageMeter meter;
  scratch.write("memory.peak", std::to_string((33_MiB).count));
  ASSERT_TRUE(meter.note_kills(entry, 1, /*at_limit=*/true, Clock::now()));
  v1::Summary summary;
  meter.take_shortages(summary);
  ASSERT_EQ(summary.pods(0).containers_size(), 1);
  EXPECT_EQ(summary.pods(0).containers(0).name(), "small");
  EXPECT_EQ(summary.pods(0).containers(0).short_at_bytes(), (32_MiB).count);

  scratch.write("memory.peak", std::to_string((1_GiB).count));
  EXPECT_FALSE(meter.note_kills(entry, 1, /*at_limit=*/true, Clock::now()));
}

TEST(LiveMeter, AveragesCpuOverTheWindowAndThrottlingOverIdleTimeToo) {
  const Scratch scratch;
  Time now;
  const auto after_a_second = [&](int used_milliseconds, int throttled_periods) {
    now += 1s;
    for (const std::filesystem::path cgroup : {".", "app"}) {
      scratch.write(cgroup / "cpu.stat", fmt::format("usage_usec {0}000\nnr_periods {1}\nnr_throttled {1}\n",
                                                     used_milliseconds, throttled_periods));
      scratch.write(cgroup / "memory.stat",
                    "anon 500\nfile 300\nshmem 0\ninactive_file 100\nactive_file 200\n"
                    "slab_reclaimable 0\nworkingset_refault_file 0\n");
    }
  };
  after_a_second(0, 0);
  scratch.write("app/memory.current", "1000");
  PodTable table{.pods = {{.containers = {{.name = "app", .id = "1", .cgroup = scratch.root() / "app"}}}}};
  LiveMeter meter(2s, scratch.root(), [&now] { return now; });
  EXPECT_FALSE(meter.read(table));
  v1::LiveUsage usage;
  for (const int used : {900, 1000, 1100, 1500}) {
    after_a_second(used, 2);
    usage = meter.read(table).value_or(v1::LiveUsage());
  }
  ASSERT_EQ(usage.pods_size(), 1);
  const v1::LiveCgroup& app = usage.pods(0).containers(0);
  EXPECT_EQ(app.cpu_nanocores(), 250'000'000);
  EXPECT_EQ(app.working_set_bytes(), 900);
  EXPECT_EQ(app.throttled_percent(), 5);
  EXPECT_FALSE(app.has_cpu_stall_percent());
  EXPECT_EQ(usage.node().working_set_bytes(), 700);

  table.pods[0].containers.push_back({.name = "new", .id = "2", .cgroup = scratch.root() / "app"});
  after_a_second(1500, 2);
  EXPECT_EQ(meter.read(table).value_or(usage).pods_size(), 0);
}

}  // namespace
}  // namespace plimsoll::daemon
