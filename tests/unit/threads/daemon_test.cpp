#include <spdlog/spdlog.h>

#include <set>

#include "agent/daemon/base/recorder.h"
#include "agent/daemon/discovery/cluster_view.h"
#include "agent/daemon/guard/guard_thread.h"
#include "agent/daemon/guard/realtime.h"
#include "agent/daemon/resize/ledger.h"
#include "tests/unit/support/api_server.h"
#include "tests/unit/support/crowd.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::daemon {

// The linker takes these in place of the daemon's own, so that a test neither forks a warden, which would go
// through this machine's cgroups, nor runs at real-time priority.
Result<Warden> Warden::start() {
  static std::atomic<Time> heartbeat;
  return Warden(&heartbeat, {});
}
bool Warden::is_alive() const { return true; }
Status lock_memory() { return absl::OkStatus(); }
Status become_realtime(int /*priority*/) { return absl::OkStatus(); }

namespace {

constexpr int kRounds = 50;

// Plain files stand in for the pod's cgroup, so its kill is a write to one of them.
TablePointer table_with(const std::string& uid, const Scratch& cgroup) {
  cgroup.write("cgroup.kill", "");
  auto table = std::make_shared<PodTable>();
  table->pods.push_back({.pod = {.uid = uid}, .handle = std::make_shared<PodHandle>(cgroup.root())});
  return table;
}

TEST(Threads, TheGuardAnswersEveryThreadAndReportsEachVictimOnce) {
  const Settings settings{.max_evictions = kCrowd * kRounds, .max_evictions_period = 1h};
  const Mode mode;
  const Warden warden = Warden::start().value();
  std::vector<std::string> reported;
  GuardThread guard;
  guard.start(settings, mode, warden, nullptr, [&reported](const Report& report) {
    if (const auto* enforced = std::get_if<report::LimitEnforced>(&report))
      reported.push_back(enforced->victim->pod.uid);
  });
  in_a_crowd([&guard](int member) {
    const Scratch cgroup;
    for (int round = 0; round < kRounds; ++round) {
      const TablePointer table = table_with(fmt::format("{}-{}", member, round), cgroup);
      const EntryPointer victim = share_entry(table, &table->pods.front());
      guard.send(table);
      guard.send(std::make_shared<const BrakeTable>());
      for (int repeat = 0; repeat < 2; ++repeat) guard.send(command::EnforceLimit{victim});
      const auto seen = guard.observe(round % 2 == 0 ? ResourceKind::kMemory : ResourceKind::kPids, true);
      ASSERT_EQ(error_of(seen), "ok");
      EXPECT_EQ(seen->snapshot.pods.at(0).pod->uid, seen->table->pods.at(0).pod.uid);
      EXPECT_TRUE(victim->handle->evicted_at());
      EXPECT_EQ(cgroups::read_file(cgroup.root() / "cgroup.kill").value(), "1");
      guard.send(command::Release{victim->pod.uid});
    }
  });
  guard.stop();
  EXPECT_EQ(reported.size(), kCrowd * kRounds);
  EXPECT_EQ(std::set(reported.begin(), reported.end()).size(), reported.size());
}

TEST(Threads, EveryRecordReachesTheJournalAndTheClusterWhileOthersRead) {
  constexpr int kEach = 10;
  const Scratch state;
  std::atomic<int> events = 0;
  FakeApiServer server;
  server.http.Post(".*/events", [&events](const auto&, auto&) { ++events; });
  kube::Cluster cluster(server.start(), "node");
  Recorder recorder(state.root(), &cluster, [] { return "uid"; });
  const auto level = spdlog::get_level();
  spdlog::set_level(spdlog::level::warn);
  in_a_crowd([&](int) {
    for (int round = 0; round < kEach; ++round) recorder.record(kind::kResize, nullptr, "by a test");
    EXPECT_GE(recorder.recent().size(), kEach);
    std::uint64_t sequence = 0;
    for (std::uint64_t expected = 1; expected <= kCrowd * kEach; ++expected) {
      ASSERT_TRUE(eventually([&] { return recorder.journal().next(sequence).has_value(); }));
      EXPECT_EQ(sequence, expected);
    }
  });
  spdlog::set_level(level);
  EXPECT_EQ(recorder.count(kind::kResize), kCrowd * kEach);
  EXPECT_TRUE(eventually([&events] { return events == kCrowd * kEach; }));
}

TEST(Threads, TheLedgerOnDiskLosesNobodysChange) {
  const Scratch state;
  const Store store(state.root());
  const auto no_cgroup = [](const std::string&) { return cgroups::Path(); };
  Ledger ledger(store, /*dry_run=*/false, no_cgroup);
  in_a_crowd([&ledger](int) {
    for (int round = 0; round < 10; ++round) {
      const auto raise = [](ResizeAccount& account) { account.admissions["app"].ceiling += 1_MiB; };
      EXPECT_EQ(error_of(ledger.change("uid", raise)), "ok");
      ledger.keep_only([](const std::string&) { return true; });
    }
  });
  EXPECT_EQ(Ledger(store, false, no_cgroup).account("uid").admissions.at("app").ceiling, 10_MiB * kCrowd);
}

TEST(Threads, TheClusterViewIsReadWhileItsWatchesWrite) {
  const auto pod = [](int generation) {
    return fmt::format(
        R"({{"metadata":{{"uid":"uid","namespace":"shop","name":"web","resourceVersion":"2","generation":{}}},)"
        R"("spec":{{"containers":[]}}}})",
        generation);
  };
  FakeApiServer server;
  server.http.Get("/api/v1/pods", [&pod](const httplib::Request& request, httplib::Response& response) {
    if (!request.has_param("watch")) {
      response.body = fmt::format(R"({{"metadata":{{"resourceVersion":"1"}},"items":[{}]}})", pod(1));
      return;
    }
    for (int generation = 2; generation <= kRounds; ++generation)
      response.body += fmt::format("{{\"type\":\"MODIFIED\",\"object\":{}}}\n", pod(generation));
  });
  server.http.Get("/api/v1/namespaces/shop",
                  [](const auto&, auto& reply) { reply.body = R"({"metadata":{}})"; });
  kube::Cluster cluster(server.start(), "node");
  ClusterView view(&cluster);
  std::atomic<bool> saw_the_last = false;
  view.start([&] { saw_the_last = saw_the_last || view.pod("uid").value_or(Pod{}).generation == kRounds; },
             [](const Pod&) {});
  in_a_crowd([&](int) {
    EXPECT_TRUE(
        eventually([&] { return view.health() && !view.state().namespaces.empty() && saw_the_last; }));
  });
  view.stop();
}

}  // namespace
}  // namespace plimsoll::daemon
