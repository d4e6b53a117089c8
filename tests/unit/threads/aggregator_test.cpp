#include "agent/aggregator/fleet/fleet.h"
#include "agent/api/fleet.pb.h"
#include "tests/unit/support/crowd.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::aggregator {
namespace {

constexpr int kRounds = 20;
const Key kWeb{"shop", "Deployment/web", "app"};

struct Listener : Fleet::Link {
  void send(v1::Downstream message) override {
    if (message.has_stored()) stored = message.stored().summary();
    if (message.has_eviction()) ++answers;
  }
  void close(const Status& why) override { ADD_FAILURE() << why; }

  std::atomic<std::uint64_t> stored = 0;
  std::atomic<int> answers = 0;
};

v1::Upstream summary_with_a_kill(std::uint64_t sequence) {
  v1::Upstream message;
  v1::Summary& summary = *message.mutable_summary();
  summary.set_run(7);
  summary.set_sequence(sequence);
  summary.mutable_node()->set_interval_seconds(60);
  v1::PodUsage& pod = *summary.add_pods();
  pod.set_uid("uid");
  pod.set_namespace_name(kWeb.namespace_name);
  pod.set_name("pod");
  pod.set_workload(kWeb.workload);
  v1::ContainerUsage& usage = *pod.add_containers();
  usage.set_name(kWeb.container);
  usage.set_memory_peak_bytes((100_MiB).count);
  usage.set_oom_kills(1);
  usage.set_short_at_bytes((128_MiB).count);
  return message;
}

// As the dashboard, the VPA controller and an import do meanwhile.
void use(History& history, const std::string& node, int round) {
  history.visit([](const Key& key, const Profile&) { EXPECT_EQ(key.namespace_name, "shop"); });
  EXPECT_LE(history.nodes().size(), kCrowd);
  EXPECT_LE(history.profiles("shop", kWeb.workload).size(), 1);
  EXPECT_EQ(error_of(history.decisions({})), "ok");
  history.pod_health(node, "uid");
  history.points(kWeb).IgnoreError();
  const recommend::Sample old{.time = WallClock::now() - 1h * (round + 1), .memory_peak = 1_MiB};
  EXPECT_EQ(error_of(history.backfill({"shop", "Job/" + node, "app"}, {&old, 1})), "ok");
}

TEST(Threads, TheFleetStoresEachSummaryOnceWhileTheHistoryIsRead) {
  const Scratch scratch;
  const auto history = History::open({scratch.root() / "history.sqlite"}).value();
  Fleet fleet(*history, /*dry_run=*/false, /*live_window=*/10s);
  fleet.start({.evict = [](const std::string&, const v1::EvictionRequest&) { return absl::OkStatus(); },
               .on_shortage = [&history](const Key& key) { EXPECT_TRUE(history->profile(key)); }});
  in_a_crowd([&](int member) {
    const std::string node = std::to_string(member);
    const auto link = std::make_shared<Listener>();
    fleet.attach(node, link);
    for (int round = 1; round <= kRounds; ++round) {
      v1::Upstream eviction;
      eviction.mutable_eviction()->set_id(round);
      for (const v1::Upstream& message : {summary_with_a_kill(round), summary_with_a_kill(round), eviction})
        EXPECT_EQ(error_of(fleet.receive(node, message)), "ok");
      fleet.set_targets(std::to_string(round % kCrowd), {});
      if (round % 10 == member) EXPECT_EQ(error_of(fleet.set_paused(round < 10)), "ok");
      use(*history, node, round);
    }
    EXPECT_TRUE(eventually([&link] { return link->stored == kRounds && link->answers == kRounds; }));
    fleet.detach(node, *link);
  });
  fleet.stop();
  const std::vector<Point> points = history->points(kWeb).value();
  std::int64_t kills = 0;
  for (const Point& point : points) kills += point.shortages;
  EXPECT_EQ(kills, kCrowd * kRounds);
}

}  // namespace
}  // namespace plimsoll::aggregator
