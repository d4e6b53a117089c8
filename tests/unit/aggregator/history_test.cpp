#include "agent/aggregator/history/history.h"

#include <cmath>
#include <random>

#include "agent/aggregator/fleet/intake.h"
#include "agent/aggregator/history/database.h"
#include "agent/api/fleet.pb.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::aggregator {
namespace {

const Key kWeb{"shop", "Deployment/web", "app"};

// Of one container, which was killed once.
v1::Summary summary_of(std::uint64_t sequence, const std::string& workload,
                       WallTime time = WallClock::now()) {
  v1::Summary summary;
  summary.set_run(7);
  summary.set_sequence(sequence);
  summary.set_unix_seconds(to_unix(time));
  summary.mutable_node()->set_interval_seconds(60);
  v1::PodUsage& pod = *summary.add_pods();
  pod.set_uid("uid");
  pod.set_namespace_name("shop");
  pod.set_name("pod");
  pod.set_workload(workload);
  v1::ContainerUsage& usage = *pod.add_containers();
  usage.set_name("app");
  usage.set_cpu_cores(0.5);
  usage.set_memory_peak_bytes((100_MiB).count);
  usage.mutable_limits()->set_memory_bytes((128_MiB).count);
  usage.set_oom_kills(1);
  usage.set_short_at_bytes((128_MiB).count);
  return summary;
}

class HistoryTest : public testing::Test {
 protected:
  void SetUp() override { reopen(); }

  // Closing saves nothing, so this is as good as a crash.
  void reopen() {
    history.reset();
    history = History::open(options).value();
  }

  std::vector<Key> store(const std::string& node, const v1::Summary& summary) {
    const History::Delivery delivery{node, std::make_shared<v1::Upstream>()};
    *delivery.message->mutable_summary() = summary;
    return history->store({&delivery, 1}).value();
  }

  void maintain_for(Duration duration) {
    for (const WallTime end = now + duration; now < end; now += 1min)
      ASSERT_EQ(error_of(history->maintain(now)), "ok");
  }

  std::int64_t charted_shortages(const Key& key) const {
    const std::vector<Point> points = history->points(key).value();
    std::int64_t total = 0;
    for (const Point& point : points) total += point.shortages;
    return total;
  }

  std::int64_t ask_file(const std::string& sql) const {
    Database database;
    database.open(options.file).IgnoreError();
    return database.number(sql).value();
  }

  Scratch scratch;
  History::Options options{scratch.root() / "history.sqlite"};
  std::unique_ptr<History> history;
  WallTime now = WallClock::now();
};

TEST_F(HistoryTest, EachSummaryCountsOnceWhateverIsResentSavedOrCutShort) {
  std::mt19937 dice(1);
  std::map<std::string, std::int64_t> sent;
  std::uint64_t sequence = 0;
  for (int step = 0; step < 200; ++step) {
    const std::string workload = fmt::format("Deployment/w{}", dice() % 8);
    const v1::Summary summary = summary_of(++sequence, workload);
    EXPECT_EQ(store("a", summary).size(), 1);
    ++sent[workload];
    if (dice() % 2 == 0) maintain_for(1min);
    if (dice() % 20 == 0) reopen();
    if (dice() % 4 == 0) EXPECT_THAT(store("a", summary), IsEmpty());
  }
  reopen();
  for (const auto& [workload, count] : sent) {
    EXPECT_EQ(history->profile({"shop", workload, "app"})->oom_kills.count, count);
    EXPECT_EQ(charted_shortages({"shop", workload, "app"}), count);
  }
  EXPECT_EQ(history->cursor("a").summary(), sequence);
}

TEST_F(HistoryTest, AdviceOutlastsItsSummariesAndAChangeOfEstimator) {
  store("a", summary_of(1, kWeb.workload));
  const recommend::Advice advice = history->profile(kWeb)->estimator.advice();
  EXPECT_GT(advice.memory->target, 128_MiB);
  maintain_for(12min);
  EXPECT_EQ(ask_file("SELECT count(*) FROM summaries"), 0);
  reopen();
  EXPECT_EQ(history->profile(kWeb)->estimator.advice(), advice);
  EXPECT_EQ(history->profile(kWeb)->resources.memory.limit, 128_MiB);

  options.method = recommend::Method::kVpa;
  reopen();
  EXPECT_EQ(history->profile(kWeb)->estimator.method(), recommend::Method::kVpa);
  EXPECT_GT(history->profile(kWeb)->estimator.advice().cpu->target, 500_mCPU);
}

TEST_F(HistoryTest, ReplicasFollowTheNodesAndWhatIsOldIsForgotten) {
  store("a", summary_of(1, kWeb.workload));
  store("b", summary_of(1, kWeb.workload));
  history->record("pause", "", "By a test.");
  EXPECT_EQ(history->profile(kWeb)->replicas, 2);
  store("b", summary_of(2, "Workflow/once"));
  EXPECT_EQ(history->profile(kWeb)->replicas, 1);
  maintain_for(10min);
  EXPECT_EQ(history->profile(kWeb)->replicas, 0);

  now += 25h;
  maintain_for(10min);
  EXPECT_EQ(history->key_count(), 1);
  EXPECT_THAT(history->nodes(), IsEmpty());
  EXPECT_EQ(history->decisions({})->size(), 1);

  now += options.retention;
  maintain_for(10min);
  for (const char* table : {"series", "points", "decisions", "cursors"})
    EXPECT_EQ(ask_file(fmt::format("SELECT count(*) FROM {}", table)), 0) << table;
}

TEST_F(HistoryTest, WithLittleRoomChartsShrinkAndAdviceStays) {
  options.reserve = 1_GiB * 1e6;
  reopen();
  store("a", summary_of(1, kWeb.workload, now - 48h));
  store("a", summary_of(2, kWeb.workload, now));
  maintain_for(1h);
  EXPECT_EQ(charted_shortages(kWeb), 1);
  EXPECT_EQ(history->profile(kWeb)->oom_kills.count, 2);
}

TEST_F(HistoryTest, AnImportTakesOnlyWhatCameBeforeAndOnlyOnce) {
  store("a", summary_of(1, kWeb.workload, now - 1h));
  std::vector<recommend::Sample> samples;
  for (const Duration age : {3h, 2h, 0h}) samples.push_back({.time = now - age, .cpu_cores = 1});
  EXPECT_EQ(history->backfill(kWeb, samples).value(), 2);
  reopen();
  EXPECT_EQ(history->backfill(kWeb, samples).value(), 0);
  EXPECT_EQ(history->points(kWeb)->size(), 3);
  EXPECT_EQ(charted_shortages(kWeb), 1);
}

TEST_F(HistoryTest, AFileOfALaterReleaseIsRefused) {
  history.reset();
  ask_file("PRAGMA user_version = 99");
  EXPECT_THAT(error_of(History::open(options)), HasSubstr("schema version 99"));
}

TEST(Intake, APodIsKeyedByItsTopWorkload) {
  const WallTime now = WallClock::now();
  const auto resolved = [now](const std::string& workload,
                              const decltype(Fleet::Hooks::workload_of)& hook = {}) {
    v1::Summary summary = summary_of(1, workload);
    tidy(summary, hook, now);
    return summary.pods(0).workload();
  };
  EXPECT_EQ(resolved(""), "Pod/pod");
  EXPECT_EQ(resolved(fmt::format("Job/night-ly-{}", to_unix(now) / 60)), "CronJob/night-ly");
  EXPECT_EQ(resolved("Job/backup-20240101"), "Job/backup-20240101");
  EXPECT_EQ(resolved("ReplicaSet/web-1", [](const auto&, const auto&) { return "Rollout/web"; }),
            "Rollout/web");
}

TEST(Intake, ImpossibleValuesAreLeftOut) {
  const WallTime now = WallClock::now();
  v1::Summary summary = summary_of(1, kWeb.workload, now + 1000h);
  summary.mutable_pods(0)->mutable_containers(0)->set_cpu_cores(NAN);
  summary.mutable_pods(0)->mutable_containers(0)->set_memory_peak_bytes(-1);
  *summary.add_pods() = summary_of(1, std::string(1000, 'x')).pods(0);
  tidy(summary, {}, now);
  ASSERT_EQ(summary.pods_size(), 1);
  EXPECT_EQ(summary.unix_seconds(), to_unix(now));
  EXPECT_FALSE(summary.pods(0).containers(0).has_cpu_cores());
  EXPECT_FALSE(summary.pods(0).containers(0).has_memory_peak_bytes());
}

TEST(Intake, ARationRunsOutAndRefills) {
  Ration ration;
  const Time now = Clock::now();
  EXPECT_TRUE(ration.take(Ration::kBurst, now));
  EXPECT_FALSE(ration.take(Bytes{1}, now));
  EXPECT_TRUE(ration.take(Ration::kEachSecond, now + 1s));
  EXPECT_FALSE(ration.take(Ration::kEachSecond, now + 1s));
}

}  // namespace
}  // namespace plimsoll::aggregator
