#include <rapidcheck.h>

#include "agent/aggregator/vpa/reconcile.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::aggregator::vpa {
namespace {

using kube::UpdateMode;
using ::testing::Not;
using ::testing::SizeIs;

constexpr Amounts kMore{300_mCPU, 256_MiB};
constexpr Amounts kLess{50_mCPU, 32_MiB};

// One adopted VPA on one Deployment.
class Policy : public ::testing::Test {
 protected:
  Policy() {
    vpa_ = {.namespace_name = "shop",
            .name = "web",
            .uid = "v",
            .apply = true,
            .recommender = "other",
            .target = "Deployment/web",
            .mode = UpdateMode::kInPlaceOrRecreate};
    space_.controllers["ReplicaSet/web-1"] = {"Deployment/web"};
    space_.controllers["Deployment/web"].resources["app"] = kBurstableSize;
    advise(kMore);
  }

  void advise(const Amounts& target) { vpa_.status.containers["app"].target = target; }

  static cluster::Blueprint blueprint(const Resources& resources = kBurstableSize) {
    cluster::Blueprint made{pod_with(resources), "ReplicaSet/web-1"};
    made.pod.workload = "Deployment/web";
    return made;
  }
  NewPod admit(const cluster::Blueprint& pod = blueprint()) const {
    return size_at_creation(pod, state_, false, now_);
  }

  cluster::PodState& add(const std::string& name, cluster::Blueprint pod = blueprint()) {
    return space_.pods[name] = {.blueprint = std::make_shared<cluster::Blueprint>(std::move(pod)),
                                .uid = name,
                                .node = "n",
                                .created = now_,
                                .ready_since = now_};
  }
  void add_replicas(int count) {
    for (int index = 0; index < count; ++index) add(fmt::format("p{:02}", index));
    space_.controllers["Deployment/web"].replicas = count;
  }
  // As the webhook would have it.
  cluster::PodState& add_admitted(const std::string& name) {
    cluster::Blueprint pod = blueprint();
    const NewPod sized = admit(pod);
    pod.pod = pod.pod.with(sized.resources);
    pod.pod.annotations = sized.annotations;
    return add(name, pod);
  }

  const Decisions& look(Duration later = 0s) {
    now_ += later;
    const auto advice = [this](const std::string&, recommend::Pace pace) {
      std::map<std::string, recommend::Advice> known;
      if (advice_.contains(pace)) known["app"] = advice_.at(pace);
      return known;
    };
    const auto ask_daemon = [](Replica& replica) { replica.daemon_connected = true; };
    return last_ = reconcile(
               "shop",
               {state_, options_, {4000_mCPU, 8_GiB}, webhook_ready_, inactive_, now_, ask_daemon, advice},
               memories_, budget_);
  }
  Rollout& rollout() { return memories_.at("web").rollout; }

  // Answers every standing order, and gives their number.
  std::size_t answer(const std::string& outcome, const std::string& reason = "") {
    for (const Order& order : last_.orders) {
      rollout().note_outcome(order, outcome, reason, reason, now_);
      if (outcome != "done") continue;
      cluster::PodState& pod = space_.pods.at(order.pod_uid);
      cluster::Blueprint resized = *pod.blueprint;
      resized.pod = resized.pod.with(resize::size_new_pod(order.recommendation, resized.pod).resources);
      pod.blueprint = std::make_shared<cluster::Blueprint>(resized);
    }
    const std::size_t count = last_.orders.size();
    look();
    return count;
  }
  void evict() {
    ASSERT_THAT(last_.evictions, SizeIs(1));
    rollout().note_eviction(last_.evictions[0].pod.uid, absl::OkStatus(), now_);
    space_.pods.erase(last_.evictions[0].pod.name);
  }

  std::string said(const char* reason) const {
    const auto& remarks = last_.summaries.at(0).remarks;
    const auto found = std::ranges::find(remarks, reason, &Remark::reason);
    return found == remarks.end() ? "" : found->message;
  }
  resize::Target ordered() const { return last_.orders.at(0).recommendation.containers.at("app"); }
  kube::VpaStatus& sent() { return memories_.at("web").sent; }

  cluster::State state_;
  cluster::Namespace& space_ = state_.namespaces["shop"];
  kube::Vpa& vpa_ = space_.vpas["web"];
  Options options_{.min_replicas = 2, .settle = 30s, .probation_days = 8};
  std::map<recommend::Pace, recommend::Advice> advice_;
  bool webhook_ready_ = true;
  std::string inactive_;
  WallTime now_{1000h};
  Memories memories_;
  Budget budget_{RateLimit(6000), RateLimit(6000)};
  Decisions last_;
};

TEST_F(Policy, ADormantVpaStaysDormant) {
  add_replicas(2);
  vpa_.apply.reset();
  EXPECT_THAT(look().orders, IsEmpty());
  EXPECT_THAT(said(remark::kNotAdopted), HasSubstr("kubectl -n shop annotate"));
  EXPECT_THAT(admit().resources, IsEmpty());
  options_.adopt_all = true;
  EXPECT_THAT(look().orders, SizeIs(1));
  vpa_.apply = false;
  vpa_.recommender = "plimsoll";
  EXPECT_THAT(look().orders, IsEmpty());
  EXPECT_THAT(last_.statuses, IsEmpty());
}

TEST_F(Policy, TheOldestVpaThatActsWins) {
  add_replicas(1);
  kube::Vpa& older = space_.vpas["x"] = vpa_;
  older.name = older.uid = "x";
  older.created = vpa_.created - 1s;
  EXPECT_EQ(look().orders.at(0).recommendation.name, "x");
  EXPECT_THAT(said(remark::kOverlap), HasSubstr("VPA x"));
  older.mode = UpdateMode::kOff;
  EXPECT_EQ(look().orders.at(0).recommendation.name, "web");
}

TEST_F(Policy, OnlyATopControllerIsATarget) {
  add_replicas(1);
  vpa_.target = "ReplicaSet/web-1";
  EXPECT_THAT(look().orders, IsEmpty());
  EXPECT_THAT(said(remark::kUnsupported), HasSubstr("Deployment/web"));
  space_.controllers["Deployment/web"].owner = vpa_.target = "Widget/w";
  EXPECT_THAT(look().orders, SizeIs(1));
}

TEST_F(Policy, ASmallMoveWithinBoundsIsNotWorthAResizeAndALargeOneNotAnEviction) {
  add_replicas(2);
  vpa_.status.containers["app"] = {{105_mCPU}, {50_mCPU}, {400_mCPU}};
  EXPECT_THAT(look().orders, IsEmpty());
  advise({200_mCPU});
  EXPECT_THAT(look().orders, SizeIs(1));
  vpa_.mode = UpdateMode::kRecreate;
  ++vpa_.generation;
  EXPECT_THAT(look().evictions, IsEmpty());
  EXPECT_THAT(last_.orders, IsEmpty());
  EXPECT_THAT(look(12h).evictions, SizeIs(1));
}

TEST_F(Policy, EveryEvictionRequirementMustHold) {
  add_replicas(1);
  advise({kMore.cpu, kLess.memory});
  vpa_.requirements = {{{"cpu", "memory"}, true}, {{"cpu"}, false}};
  EXPECT_THAT(look().orders, IsEmpty());
  vpa_.requirements[1].resources = {"memory"};
  EXPECT_THAT(look().orders, SizeIs(1));
}

TEST_F(Policy, OnePodGoesFirstAndThenAQuarterAtATime) {
  add_replicas(12);
  look();
  for (const std::size_t wave : {1, 3, 3, 3, 2}) {
    EXPECT_EQ(answer("done"), wave);
    EXPECT_THAT(look(29s).orders, IsEmpty());
    look(1s);
  }
  EXPECT_EQ(last_.summaries[0].pods_to_resize, 0);
}

TEST_F(Policy, TheClusterWideRateHoldsEvenForCures) {
  budget_.resizes = RateLimit(12);
  add_replicas(10);
  for (auto& [name, pod] : space_.pods) pod.crashed = now_;
  EXPECT_THAT(look().orders, SizeIs(2));
  EXPECT_THAT(look(5s).orders, SizeIs(3));
}

TEST_F(Policy, APodThatGetsWorseStopsTheRestButMayItselfBeGivenMore) {
  add_replicas(2);
  advise(kLess);
  look();
  answer("done");
  space_.pods.at("p00").ready_since.reset();
  EXPECT_THAT(look(1min).orders, IsEmpty());
  EXPECT_THAT(said(remark::kHalted), HasSubstr("p00 is not ready"));

  advise({kMore.cpu, 16_MiB});
  ASSERT_THAT(look().orders, SizeIs(1));
  EXPECT_EQ(last_.orders[0].pod_uid, "p00");
  EXPECT_EQ(ordered(), resize::Target{kMore.cpu});
  answer("done");
  EXPECT_THAT(look(58min).orders, IsEmpty());
  EXPECT_THAT(look(2min).orders, SizeIs(1));
}

TEST_F(Policy, ARefusalIsNotAskedAgainAndAgain) {
  add_replicas(1);
  look();
  answer("refused", "Infeasible");
  EXPECT_THAT(said(remark::kNotRecreated), HasSubstr("minReplicas"));
  EXPECT_THAT(look(24h).orders, IsEmpty());
  advise({200_mCPU});
  look();
  EXPECT_EQ(answer("failed", "Unavailable"), 1U);
  EXPECT_THAT(last_.orders, IsEmpty());
  EXPECT_THAT(look(15s).orders, SizeIs(1));
}

TEST_F(Policy, OnlyWhatANewPodWouldCureLeadsToRecreation) {
  add_replicas(2);
  for (const auto& [mode, reason, evicts] : {std::tuple{UpdateMode::kAuto, "NoRoom", true},
                                             {UpdateMode::kInPlaceOrRecreate, "RestartRequired", true},
                                             {UpdateMode::kInPlaceOrRecreate, "Denied", false},
                                             {UpdateMode::kInPlaceOrRecreate, "BelowUsage", false},
                                             {UpdateMode::kInPlace, "NoRoom", false}}) {
    memories_.clear();
    vpa_.mode = mode;
    look();
    answer("refused", reason);
    EXPECT_EQ(!last_.evictions.empty(), evicts) << reason;
  }
}

TEST_F(Policy, NoPodIsRecreatedForNothing) {
  vpa_.mode = UpdateMode::kRecreate;
  const auto obstacle = [this](const cluster::Blueprint& pod) {
    add("a", pod);
    add("b", pod);
    EXPECT_THAT(look().evictions, IsEmpty());
    return said(remark::kNotRecreated);
  };
  cluster::Blueprint pod = blueprint();
  pod.pod.opted_out_until = WallTime::max();
  EXPECT_THAT(obstacle(pod), HasSubstr("voluntary disruption"));
  pod = blueprint();
  space_.controllers[pod.owner = "Job/j"] = {vpa_.target};
  EXPECT_THAT(obstacle(pod), HasSubstr("Job"));
  space_.controllers[vpa_.target].replicas = 3;
  EXPECT_THAT(obstacle(blueprint()), HasSubstr("unavailable"));
  advise({5000_mCPU});
  EXPECT_THAT(obstacle(blueprint()), HasSubstr("large enough"));
  webhook_ready_ = false;
  EXPECT_THAT(obstacle(blueprint()), HasSubstr("not registered"));
}

TEST_F(Policy, AReplacementThatWasNotSizedEndsRecreation) {
  vpa_.mode = UpdateMode::kRecreate;
  add_replicas(3);
  look();
  evict();
  add_admitted("sized").ready_since.reset();
  EXPECT_THAT(look().evictions, IsEmpty());
  EXPECT_THAT(look(5min).evictions, IsEmpty());
  space_.pods.at("sized").ready_since = now_;
  look();
  look(30s);
  evict();
  add("unsized");
  look();
  EXPECT_THAT(look(30min).evictions, IsEmpty());
  EXPECT_THAT(said(remark::kNotRecreated), HasSubstr("did not size the last replacement, unsized"));
}

TEST_F(Policy, AnOrderIsWithdrawnByAPauseOrWhenNoLongerWanted) {
  add_replicas(2);
  EXPECT_THAT(look().orders, SizeIs(1));
  advise({kBurstableSize.cpu.request});
  EXPECT_THAT(look().orders, IsEmpty());
  advise(kMore);
  EXPECT_THAT(look().orders, SizeIs(1));
  inactive_ = "it is paused";
  EXPECT_THAT(look().orders, IsEmpty());
  EXPECT_EQ(last_.summaries[0].pods_to_resize, 2);
}

TEST_F(Policy, ABestEffortPodIsLeftToItsSuccessor) {
  add("a", blueprint({}));
  add("b", blueprint({}));
  EXPECT_THAT(look().orders, IsEmpty());
  EXPECT_THAT(last_.evictions, IsEmpty());
  EXPECT_THAT(said(remark::kNotResized), HasSubstr("BestEffort"));
  EXPECT_EQ(admit(blueprint({})).resources.at("app"), (Resources{{kMore.cpu}, {kMore.memory}}));
}

TEST_F(Policy, ABoostLastsUntilThePodHasBeenReadyForItsDuration) {
  vpa_.boost = {.factor = 9};
  vpa_.policies["app"].boost = {.extra = 1000_mCPU, .duration = 1min};
  EXPECT_EQ(admit().resources.at("app").cpu, (Allowance<Millicores>{1300_mCPU, 2600_mCPU}));
  add_admitted("a").ready_since.reset();
  EXPECT_THAT(look(1h).orders, IsEmpty());
  space_.pods.at("a").ready_since = now_;
  EXPECT_THAT(look(59s).orders, IsEmpty());
  look(1s);
  EXPECT_EQ(ordered(), resize::Target{kMore.cpu});
  answer("done");
  EXPECT_THAT(look(1h).orders, IsEmpty());
}

TEST_F(Policy, AnHpaHoldsOnlyItsResourceOfItsContainer) {
  space_.scalers["HorizontalPodAutoscaler/h"] = {vpa_.target, {{"cpu", "proxy"}, {"memory", "app"}}};
  add_replicas(1);
  look();
  EXPECT_EQ(ordered(), resize::Target{kMore.cpu});
  EXPECT_THAT(said(remark::kLeftToHpa), HasSubstr("memory of container app is left alone"));
}

TEST_F(Policy, WhatTheWebhookMakesPassesItsLimitRangeAndIsNotChangedAgain) {
  vpa_.mode = UpdateMode::kRecreate;
  options_.min_replicas = 1;
  const auto between = [](std::int64_t least, std::int64_t most) {
    return Millicores{*rc::gen::inRange(least, most)};
  };
  EXPECT_TRUE(rc::check([&] {
    const cluster::Bounds bounds{
        *rc::gen::arbitrary<bool>(), {between(1, 101)}, {between(200, 2000)}, {{"cpu", 3}}};
    space_.limit_ranges["l"] = {bounds};
    vpa_.policies["*"].requests_only = *rc::gen::arbitrary<bool>();
    advise({between(1, 3000)});
    const auto [request, limit] = add_admitted("a").blueprint->pod.containers[0].resources.cpu;
    RC_ASSERT((request >= bounds.least.cpu && request <= limit && limit <= bounds.most.cpu &&
               *limit / *request <= 3));
    memories_.clear();
    RC_ASSERT(look().summaries[0].pods_to_resize == 0);
  }));
}

TEST_F(Policy, OurAdviceRespectsTheOwnerAtFirstAndThePeaksAlways) {
  vpa_.recommender = "plimsoll";
  vpa_.status = {};
  add("a", blueprint({.memory = {1_GiB, 2_GiB}}));
  recommend::Advice& advice = advice_[recommend::Pace::kFollowing];
  advice = {.memory = {{10_MiB, 20_MiB, 30_MiB}}, .memory_limit = 100_MiB, .days = 7};
  EXPECT_THAT(look().statuses, SizeIs(1));
  EXPECT_EQ(sent().containers.at("app").target.memory, 64_MiB);
  vpa_.status = sent();
  advice.days = 9;
  look(1min);
  EXPECT_EQ(sent().containers.at("app").target.memory, 50_MiB);
  vpa_.status = sent();
  look(1min);
  vpa_.status = sent();
  EXPECT_THAT(look(1min).statuses, IsEmpty());

  vpa_.written_by_another = now_;
  advice.memory_limit = 1_GiB;
  EXPECT_THAT(look(9min).statuses, IsEmpty());
  EXPECT_THAT(look(1min).statuses, Not(IsEmpty()));
}

TEST_F(Policy, AShortHistoryDoesNotUndoAnEarlierRecommender) {
  vpa_.recommender = "plimsoll";
  add_replicas(1);
  look();
  EXPECT_EQ(sent().containers.at("app").target, kMore);
  advice_[recommend::Pace::kFollowing] = {.memory = {{10_MiB, 20_MiB, 30_MiB}}, .days = 1};
  look(1min);
  EXPECT_EQ(sent().containers.at("app").target.memory, kMore.memory);
  advice_[recommend::Pace::kFollowing].days = 8;
  look(1min);
  EXPECT_EQ(sent().containers.at("app").target.memory, 20_MiB);
}

TEST_F(Policy, OurAdviceFitsANodeAndTrustsNoLivePodsRatio) {
  vpa_.recommender = "plimsoll";
  space_.controllers[vpa_.target].resources["app"].memory = {};
  add("a", blueprint({kBurstableSize.cpu, {100_MiB, 10_GiB}}));
  recommend::Advice& advice = advice_[recommend::Pace::kFollowing];
  advice = {{{5_mCPU, 10_mCPU, 20_mCPU}}, {{10_MiB, 20_MiB, 30_MiB}}, 8000_mCPU, 700_MiB, 9};
  look();
  EXPECT_EQ(sent().containers.at("app").target, (Amounts{100_mCPU, 700_MiB}));
  advice.cpu->target = 9000_mCPU;
  look(1min);
  EXPECT_EQ(sent().containers.at("app").target.cpu, 3600_mCPU);
  EXPECT_THAT(sent().conditions.at(remark::kCapped).message, HasSubstr("any node"));
}

TEST_F(Policy, ARestartIsNeverASideEffect) {
  vpa_.mode = UpdateMode::kInPlace;
  cluster::Blueprint pod = blueprint();
  pod.pod.containers[0].restarts_for_memory = true;
  add("a", pod);
  add("b", pod);
  vpa_.status.containers["app"] = {{kMore.cpu, 80_MiB}, {.memory = 50_MiB}};
  EXPECT_FALSE(look().orders.at(0).allow_restart);
  EXPECT_EQ(ordered(), resize::Target{kMore.cpu});
  vpa_.status.containers["app"].lower.memory = 70_MiB;
  ASSERT_THAT(look().orders, SizeIs(1));
  EXPECT_TRUE(last_.orders[0].allow_restart);
}

TEST_F(Policy, ADaemonSetsPodIsNotEvictedFromAFullNode) {
  cluster::Blueprint pod = blueprint();
  pod.owner = pod.pod.workload = vpa_.target = "DaemonSet/web";
  vpa_.min_replicas = 1;
  add("a", pod);
  look();
  answer("refused", "NoRoom");
  EXPECT_THAT(last_.evictions, IsEmpty());
  EXPECT_THAT(said(remark::kNotRecreated), HasSubstr("same node"));
}

TEST_F(Policy, AdviceForTheNextMinutesIsNoReasonToEvict) {
  vpa_.recommender = "plimsoll";
  vpa_.min_replicas = 1;
  vpa_.status = {};
  add_replicas(1);
  advice_[recommend::Pace::kFollowing] = {.cpu = {{900_mCPU, 1000_mCPU, 1100_mCPU}}, .days = 9};
  advice_[recommend::Pace::kSteady] = {.cpu = {{400_mCPU, 500_mCPU, 900_mCPU}}, .days = 9};
  look();
  vpa_.status = sent();
  look();
  answer("refused", "NoRoom");
  EXPECT_THAT(last_.evictions, IsEmpty());
  vpa_.status = sent();
  look();
  EXPECT_EQ(ordered().cpu, 500_mCPU);
  answer("refused", "NoRoom");
  EXPECT_THAT(last_.evictions, SizeIs(1));
}

}  // namespace
}  // namespace plimsoll::aggregator::vpa
