#include "agent/drain/forecast.h"

#include <rapidcheck.h>

#include <algorithm>

#include "agent/drain/contest.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::drain {
namespace {

kube::Selector selector(const std::string& text) { return kube::Selector::parse(text).value(); }
PodTerm term(const std::string& app, const char* key = "host") {
  return {selector("app=" + app), {"shop"}, {}, key, std::pair("app", app)};
}

// Node 0 is drained. Nodes 0 and 1 are in zone a, and node 2 is in zone b. Each has 1000m.
class Forecast : public ::testing::Test {
 protected:
  Forecast() {
    for (const char* zone : {"a", "a", "b"}) {
      const std::string name = fmt::format("n{}", cluster_.nodes.size());
      cluster_.nodes.push_back({name, {{"host", name}, {"zone", zone}}, {}, {{"cpu", 1000}, {"pods", 110}}});
    }
    cluster_.nodes[0].drained = true;
    cluster_.nodes[0].cordon();
    cluster_.pods.reserve(2 * kMostToPlace);
  }

  // Its app is the first letter of its name.
  Pod& add(const std::string& name, std::optional<std::size_t> node, int cpu = 1) {
    const Requests requests = {{"cpu", cpu}, {"pods", 1}};
    return cluster_.pods.emplace_back(
        Pod{.namespace_name = "shop",
            .name = name,
            .controller = "ReplicaSet/" + name.substr(0, 1),
            .node = node,
            .labels = std::make_shared<Labels>(Labels{{"app", name.substr(0, 1)}}),
            .requests = requests,
            .needs = std::make_shared<Needs>(Needs{requests, requests})});
  }

  Budget& add_budget(const std::string& app, int allowed) {
    return cluster_.budgets.emplace_back(Budget{.namespace_name = "shop",
                                                .name = app,
                                                .selector = selector("app=" + app),
                                                .allowed = allowed,
                                                .healthy = allowed + 1,
                                                .desired = 1});
  }

  // Such as "a pending no-room; b rescheduled".
  std::string said() const {
    std::vector<std::string> lines;
    const auto fates = forecast(cluster_, rules_, WallTime(1h));
    for (const Fate& fate : fates.value()) {
      lines.push_back(fmt::format("{} {}", cluster_.pods[fate.ruling.pod].name, name_of(fate.outcome)));
      for (const Reason& reason : fate.reasons) lines.back() += " " + reason.code;
      for (const std::string& flag : fate.ruling.missing_flags) lines.back() += " " + flag;
    }
    return fmt::to_string(fmt::join(lines, "; "));
  }

  Cluster cluster_;
  Rules rules_;
};

TEST_F(Forecast, PodsGoByClassThenPriorityAndCriticalOnesLast) {
  add("a", 0).priority = 2'000'000'000;
  add("b", 0).qos = Qos::kGuaranteed;
  add("c", 0).qos = Qos::kBurstable;
  add("d", 0).priority = 1;
  add("e", 0);
  EXPECT_EQ(said(), "e rescheduled; d rescheduled; c rescheduled; b rescheduled; a rescheduled");
}

TEST_F(Forecast, KubectlsRulesDecideWhoStaysAndWhichFlagsAreNeeded) {
  add("a", 0).controller = "DaemonSet/a";
  add("b", 0).controller = "DaemonSet/gone";
  cluster_.pods.back().needs->orphaned = true;
  add("c", 0).controller = "";
  cluster_.pods.back().needs->empty_dirs = {"cache"};
  add("d", 0).controller = "";
  cluster_.pods.back().finished = true;
  add("e", 0).mirror = true;
  add("f", 0).deletion_due = WallTime(1min);
  add("g", 0);
  rules_ = {.pod_selector = selector("app!=g"), .skip_overdue = 10min};
  EXPECT_EQ(said(),
            "a stays daemonset --ignore-daemonsets; b lost no-controller --force; "
            "c lost no-controller emptydir --force --delete-emptydir-data; d removed finished; "
            "e stays static; f stays overdue");
}

TEST_F(Forecast, EveryReasonThatAppliesIsGiven) {
  Needs& needs = *add("a", 0, 600).needs;
  needs.node_rules = {{"its node selector", {{.labels = {selector("zone=a")}}}}};
  needs.volume_rules = {{"its volume", {{.names = {{"n0", true}}}}}};
  cluster_.nodes[1].taints = {{"team", "x", "NoSchedule"}};
  add("b", 1, 500).anti_affinity = {term("a")};
  EXPECT_EQ(said(), "a pending node-affinity volume taint no-room anti-affinity");
  cluster_.pods[1].anti_affinity[0].anchor.reset();
  cluster_.pods[0].ports = {{"", "TCP", 80}};
  cluster_.pods[1].ports = {{"10.0.0.1", "TCP", 80}};
  EXPECT_THAT(said(), HasSubstr("no-room anti-affinity host-port"));
}

TEST_F(Forecast, ItIsSureOnlyIfNoOrderOrScoringCouldFillEveryPlace) {
  add("a", 0, 600);
  add("b", 0, 600);
  EXPECT_EQ(said(), "a rescheduled; b rescheduled");
  add("c", 0, 300);
  EXPECT_EQ(said(), "a rescheduled; b rescheduled; c rescheduled");
  add("w", std::nullopt, 600).unschedulable = true;
  EXPECT_EQ(said(), "a rescheduled; b rescheduled; c rescheduled");
  cluster_.pods.back().unschedulable = false;
  EXPECT_EQ(said(), "a unknown order; b unknown order; c rescheduled");
}

TEST_F(Forecast, APodsOwnPredecessorIsNoObstacleButOneThatIsBlockedIs) {
  cluster_.nodes[2].cordon();
  add("a", 0).anti_affinity = {term("a", "zone"), term("b", "zone")};
  EXPECT_EQ(said(), "a rescheduled");
  add("b", 0);
  add_budget("b", 0);
  EXPECT_EQ(said(), "a pending taint anti-affinity; b blocked budget");
}

TEST_F(Forecast, TheCordonedNodeStillCountsInASpread) {
  for (const std::size_t node : {0, 1, 2}) add(fmt::format("a{}", node), node).needs->spreads = {{term("a")}};
  EXPECT_EQ(said(), "a0 pending spread");
  cluster_.pods[0].needs->spreads[0].honours_taints = true;
  EXPECT_EQ(said(), "a0 rescheduled");
}

TEST_F(Forecast, AnAffinityIsSureOnlyOfCompanionsThatStay) {
  add("a", 0).needs->affinity = {term("b")};
  EXPECT_EQ(said(), "a pending pod-affinity");
  add("b0", 0);
  EXPECT_EQ(said(), "a unknown pod-affinity; b0 rescheduled");
  add("b1", 1);
  EXPECT_EQ(said(), "a rescheduled; b0 rescheduled");
}

TEST_F(Forecast, ABudgetComesBackOnlyWithSuccessorsThatRun) {
  add("a0", 0, 600);
  add("a1", 0, 600);
  add_budget("a", 1);
  EXPECT_EQ(said(), "a0 rescheduled; a1 rescheduled");
  add("x1", 1, 600);
  EXPECT_EQ(said(), "a0 unknown order; a1 unknown budget order");
  add("x2", 2, 600);
  EXPECT_EQ(said(), "a0 pending no-room; a1 blocked budget");
  cluster_.budgets[0].allowed = 0;
  cluster_.budgets[0].stale = true;
  EXPECT_EQ(said(), "a0 unknown budget no-room; a1 unknown budget no-room");
  cluster_.budgets[0].fault = "jobs.batch does not implement the scale subresource";
  EXPECT_EQ(said(), "a0 blocked budget; a1 blocked budget");
  rules_.disable_eviction = true;
  EXPECT_EQ(said(), "a0 pending no-room; a1 pending no-room");
}

TEST_F(Forecast, ABlockedPodHoldsUpLaterNodesButNotItsOwn) {
  cluster_.nodes[1].drained = true;
  cluster_.nodes[1].cordon();
  add("a", 0);
  add("b", 0);
  add("c", 1);
  add_budget("a", 0);
  EXPECT_EQ(said(), "a blocked budget; b rescheduled; c blocked earlier-node");
  add_budget("a", 0);
  EXPECT_EQ(said(), "a blocked budget; b rescheduled; c rescheduled");
}

TEST_F(Forecast, AFailingJobTakesItsBlockedPodsToo) {
  add("j0", 0).needs->retries = 0;
  add("j1", 0).needs->retries = 0;
  add_budget("j", 1);
  EXPECT_EQ(said(), "j0 lost job; j1 unknown budget job");
}

TEST_F(Forecast, AWaitingPodCompetesOnlyIfTheDrainCouldHelpIt) {
  add("a", 0, 600);
  add("x", 2, 600);
  Pod& waiting = add("w", std::nullopt, 600);
  waiting.unschedulable = true;
  waiting.anti_affinity = {term("z", "zone")};
  EXPECT_EQ(said(), "a rescheduled");
  waiting.anti_affinity = {term("a", "zone")};
  EXPECT_EQ(said(), "a unknown order");
}

TEST_F(Forecast, RoomThatComesFreeOnAnotherNodeWakesAWaitingPod) {
  add("a", 0, 400);
  add("j1", 1, 600);
  add("x", 2, 1000);
  add("w", std::nullopt, 700).unschedulable = true;
  EXPECT_EQ(said(), "a rescheduled");
  cluster_.pods[1].deletion_due = WallTime(2h);
  EXPECT_EQ(said(), "a unknown order");
  cluster_.pods[1].deletion_due.reset();
  add("j0", 0).needs->retries = 0;
  EXPECT_EQ(said(), "a unknown order; j0 lost job");
}

TEST_F(Forecast, BudgetsTreatUnreadyPodsAsTheApiServerDoes) {
  Pod& pod = add("a", 0);
  pod.ready = false;
  add_budget("a", 0);
  EXPECT_EQ(said(), "a rescheduled");
  cluster_.budgets[0].healthy = 0;
  EXPECT_EQ(said(), "a blocked budget");
  cluster_.budgets[0].always_allows_unready = true;
  EXPECT_EQ(said(), "a rescheduled");
  add_budget("a", 5);
  EXPECT_EQ(said(), "a blocked budget");
  pod.started = false;
  EXPECT_EQ(said(), "a rescheduled");
}

TEST_F(Forecast, PreemptionMakesUnknownOnlyWhatItCouldChange) {
  add("x1", 1, 600);
  add("x2", 2, 600);
  Pod& important = add("a", 0, 600);
  important.priority = 10;
  add("b", 0, 2000);
  EXPECT_EQ(said(), "b pending no-room; a unknown preemption no-room");
  important.needs->preempts = false;
  EXPECT_EQ(said(), "b pending no-room; a pending no-room");
}

TEST_F(Forecast, RoomThatAPreemptionFreesMayGoToAWaitingPod) {
  add("x1", 1, 600);
  add("x2", 2, 600);
  add("a", 0, 600).priority = 10;
  add("b", 0, 300).priority = 20;
  EXPECT_THAT(said(), HasSubstr("b rescheduled"));
  Pod& waiting = add("w", std::nullopt, 900);
  waiting.unschedulable = true;
  waiting.priority = 20;
  EXPECT_THAT(said(), HasSubstr("b unknown preemption"));
}

TEST_F(Forecast, WhatIsNotModelledIsUnknownUnlessSomethingElseDecides) {
  add("a", 0).needs->unmodelled = {"it claims devices"};
  add("b", 0, 2000).needs->unmodelled = {"it claims devices"};
  EXPECT_EQ(said(), "a unknown unmodelled; b pending no-room");
  cluster_.pods[1].needs->unforeseeable = {"its scheduler is another"};
  EXPECT_THAT(said(), HasSubstr("b unknown unmodelled no-room"));
}

TEST_F(Forecast, ControllersHaveTheirSay) {
  add("j", 0).needs->retries = 0;
  add("n", 0).needs->pinned_by_name = true;
  add("s-0", 0, 2000).needs->ordered = true;
  add("s-1", 0).needs->ordered = true;
  add("t", 0).needs->tolerations = {{}};
  EXPECT_EQ(said(),
            "j lost job; n returns node-name; s-0 pending no-room; s-1 unknown ordered; "
            "t rescheduled tolerates-cordon");
}

TEST_F(Forecast, TooManyPodsAreRefused) {
  for (std::size_t count = 0; count <= kMostToPlace; ++count) add(fmt::format("a{}", count), 0);
  EXPECT_THAT(error_of(forecast(cluster_, rules_, {})), HasSubstr("at most 1000 pods"));
}

// Tries every assignment of the rivals from `next` on.
bool can_close_all(std::vector<Threat>& threats, const std::vector<Fits>& rivals, std::size_t next) {
  const std::size_t nodes = rivals[0].size();
  const auto slack_at = [](Threat& threat, std::size_t node) -> auto& {
    return threat.slack[*threat.topology->domain_of[node]];
  };
  std::size_t closed = 0;
  for (std::size_t node = 0; node < nodes; ++node)
    closed += std::ranges::any_of(threats, [&](Threat& threat) { return slack_at(threat, node) < 0; });
  if (closed == nodes || next == rivals.size()) return closed == nodes;
  bool found = can_close_all(threats, rivals, next + 1);
  for (std::size_t node = 0; node < nodes && !found; ++node) {
    if (rivals[next][node] == Fit::kNever) continue;
    for (Threat& threat : threats) slack_at(threat, node) -= threat.weights[next];
    found = can_close_all(threats, rivals, next + 1);
    for (Threat& threat : threats) slack_at(threat, node) += threat.weights[next];
  }
  return found;
}

TEST(Contest, AProofIsNeverRefutedByAnAssignment) {
  const Topology hosts{{0, 1, 2}, {{0}, {1}, {2}}};
  const Topology zones{{0, 0, 1}, {{0, 1}, {2}}};
  int proofs = 0;
  EXPECT_TRUE(rc::check([&] {
    const auto below = [](int end) { return *rc::gen::resize(100, rc::gen::inRange(0, end)); };
    std::vector<Fits> rivals(1 + below(5), Fits(3));
    for (Fits& fits : rivals) std::ranges::generate(fits, [&] { return static_cast<Fit>(below(4)); });
    std::vector<Threat> threats;
    for (const Topology* topology : {&hosts, &hosts, &zones}) {
      Threat& threat = threats.emplace_back(Threat{topology});
      while (threat.slack.size() < topology->members.size()) threat.slack.push_back(below(14));
      while (threat.weights.size() < rivals.size()) threat.weights.push_back(below(8));
    }
    const bool proved = keeps_a_place({0, 1, 2}, threats, rivals);
    proofs += proved ? 1 : 0;
    RC_ASSERT(!(proved && can_close_all(threats, rivals, 0)));
  }));
  EXPECT_GT(proofs, 20);
}

}  // namespace
}  // namespace plimsoll::drain
