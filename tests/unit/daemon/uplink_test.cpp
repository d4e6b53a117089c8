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

}  // namespace
}  // namespace plimsoll::daemon
