#include "agent/eviction/victims.h"

#include <rapidcheck.h>

#include <algorithm>

#include "agent/eviction/explain.h"
#include "agent/eviction/protection.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::eviction {
namespace {

using enum Qos;
using Verdict = Decision::Verdict;

Shortage short_by(Quantity deficit, Trigger trigger = Trigger::kExplicitLine) {
  return {.trigger = trigger, .available = 1_GiB - as_bytes(deficit), .threshold = 1_GiB};
}

std::vector<std::string> order(const Scene& scene, Ranking ranking = Ranking::kQos) {
  return scene.names(rank(scene.snapshot, ranking));
}

std::vector<std::string> victims(const Scene& scene, const Shortage& shortage) {
  return scene.names(decide(scene.snapshot, shortage, Ranking::kQos).victims);
}

TEST(Ranking, GoesByClassWhereKubeletGoesByExcess) {
  const Scene scene{{"guaranteed", kGuaranteed, 900_MiB, 910_MiB},
                    {"within", kBurstable, 100_MiB, 200_MiB},
                    {"over", kBurstable, 800_MiB, 100_MiB},
                    {"best-effort", kBestEffort, 500_MiB}};
  EXPECT_THAT(order(scene), ElementsAre("best-effort", "over", "within", "guaranteed"));
  EXPECT_THAT(order(scene, Ranking::kKubelet), ElementsAre("over", "best-effort", "guaranteed", "within"));
}

TEST(Ranking, PriorityOutranksClassOnlyAmongPodsOverTheirRequest) {
  const Scene scene{{"best-effort", kBestEffort, 10_MiB, {}, {}, 100},
                    {"over", kBurstable, 20_MiB, 10_MiB, {}, 5},
                    {"guaranteed", kGuaranteed, 10_MiB, 20_MiB, {}, -5},
                    {"within", kBurstable, 10_MiB, 20_MiB, {}, 0}};
  EXPECT_THAT(order(scene), ElementsAre("over", "best-effort", "within", "guaranteed"));
}

TEST(Victims, ARunawayGoesBeforeAnIdleBestEffortPod) {
  const Scene scene{{"idle", kBestEffort, 400_MiB}, {"leaker", kBurstable, 100_MiB, 50_MiB, 10_MiB}};
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("leaker"));
}

TEST(Victims, PodsThatCannotOutlastALeakAreSpared) {
  const Scene scene{{"cheap", kBestEffort, 100_MiB}, {"leaker", kBurstable, 500_MiB, 50_MiB, 50_MiB, 1000}};
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("leaker"));
}

TEST(Victims, GrowthWithinARequestIsNotHeldAgainstAPod) {
  const Scene scene{{"idle", kBestEffort, 100_MiB}, {"starting", kGuaranteed, 500_MiB, 2_GiB, 500_MiB}};
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("idle"));
}

TEST(Victims, GrowthIsProjectedNoFurtherThanTheLimit) {
  Scene scene{{"cheap", kBestEffort, 100_MiB}};
  scene.add({"important", kBurstable, 500_MiB, 50_MiB, 50_MiB, 1000}).allowance.limit = 550_MiB;
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("cheap"));
}

TEST(Victims, SeveralGoIfOneIsNotEnough) {
  const Scene scene{{"a", kBestEffort, 100_MiB}, {"b", kBestEffort, 90_MiB}, {"c", kBestEffort, 80_MiB}};
  EXPECT_THAT(victims(scene, short_by(150_MiB)), ElementsAre("a", "b"));
}

TEST(Victims, AMinimumReclaimIsSoughtButNeverBlocksTheCure) {
  const Scene scene{{"a", kBestEffort, 100_MiB}, {"b", kBestEffort, 90_MiB}};
  Shortage shortage = short_by(10_MiB);
  shortage.minimum_reclaim = 150_MiB;
  EXPECT_THAT(victims(scene, shortage), ElementsAre("a", "b"));
  shortage.minimum_reclaim = 1_GiB;
  EXPECT_THAT(victims(scene, shortage), ElementsAre("a"));
}

TEST(Victims, APodThatCannotBeMeasuredIsNotTakenForGuilty) {
  Scene scene{{"hog", kBurstable, 500_MiB, 50_MiB}};
  scene.add({"unknown"}).usage.reset();
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("hog"));
}

TEST(Victims, ReliefOnItsWayCountsUntilItsDeadline) {
  Scene scene{{"small", kBestEffort, 100_MiB}};
  scene.add({"dying", kBestEffort, 800_MiB}).evicted_at = scene.snapshot.time;
  scene.snapshot.time += kReliefDeadline - 1s;
  EXPECT_EQ(decide(scene.snapshot, short_by(50_MiB), Ranking::kQos).verdict, Verdict::kReliefOnItsWay);
  scene.snapshot.time += 1s;
  EXPECT_THAT(victims(scene, short_by(50_MiB)), ElementsAre("small"));
}

TEST(Victims, AtTheFloorAVolumeAwaitingTeardownIsWaitedForOnlyWhileMemoryLasts) {
  Scene scene{{"idle", kBestEffort, 100_MiB}, {"starting", kGuaranteed, 100_MiB, 1_GiB, 1_MiB}};
  PodReading& writer = scene.add({"writer", kBestEffort, 800_MiB, {}, 500_MiB});
  writer.evicted_at = scene.snapshot.time;
  writer.usage->lingering = 800_MiB;
  const Shortage at_floor{.trigger = Trigger::kFloor, .available = 60_MiB, .threshold = 64_MiB};
  EXPECT_THAT(victims(scene, at_floor), IsEmpty());
  scene.snapshot.pods[1].usage->growth_per_second = 50_MiB;
  EXPECT_THAT(victims(scene, at_floor), ElementsAre("idle"));
}

TEST(Victims, AnImportantPodsBurstCostsOthersOnlyItsNextSecond) {
  Scene scene{{"important", kBurstable, 500_MiB, 50_MiB, 100_MiB, 1000}};
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"}) scene.add({name, kBestEffort, 150_MiB});
  EXPECT_THAT(victims(scene, short_by(1_MiB)), ElementsAre("a"));
}

TEST(Victims, NobodyPaysInAdvanceForGrowthOutsideThePods) {
  Scene scene{{"a", kBestEffort, 200_MiB}, {"b", kBestEffort, 190_MiB}};
  scene.snapshot.outside_growth_per_second = 20_MiB;
  EXPECT_THAT(victims(scene, short_by(50_MiB)), ElementsAre("a"));
}

TEST(Victims, WithNoCureTheSourceIsNamedAndOnlyTheFloorTakesOnePod) {
  Scene scene{{"a", kBestEffort, 100_MiB}, {"b", kBestEffort, 50_MiB}};
  scene.snapshot.outside_growth_per_second = 200_MiB;
  EXPECT_THAT(victims(scene, short_by(1_MiB)), IsEmpty());
  EXPECT_THAT(explain_no_cure(scene.snapshot, short_by(1_MiB)),
              HasSubstr("outside the pods, growing by 200Mi/s"));
  EXPECT_THAT(victims(scene, short_by(1_MiB, Trigger::kFloor)), ElementsAre("a"));
  scene.snapshot.pods[0].evicted_at = scene.snapshot.time;
  EXPECT_THAT(victims(scene, short_by(1_MiB, Trigger::kFloor)), IsEmpty());
}

TEST(Victims, TheMessageBeginsAsKubeletsAndSaysWhy) {
  const Scene scene{{"leaker", kBurstable, 400_MiB, 50_MiB, 10_MiB}};
  const Decision decision = decide(scene.snapshot, short_by(1_MiB), Ranking::kQos);
  EXPECT_THAT(explain_eviction(scene.snapshot, decision, decision.victims.at(0), Ranking::kQos),
              AllOf(::testing::StartsWith(
                        "The node was low on resource: memory. Threshold quantity: 1Gi, available: 1023Mi. "),
                    HasSubstr("using 400Mi, over its request of 50Mi, growing by 10Mi/s")));
}

TEST(Protection, CoversStaticCriticalUnknownAndConfiguredPods) {
  const std::vector<std::string> patterns = {"shop/db-*"};
  const auto of = [&](const Pod& pod) { return protection_of(pod, false, patterns); };
  EXPECT_EQ(of({.priority = 1'999'999'999}), Protection::kNone);
  EXPECT_EQ(of({.priority = 2'000'000'000}), Protection::kCritical);
  EXPECT_EQ(of({.priority = 0, .is_static = true}), Protection::kStatic);
  EXPECT_EQ(of({}), Protection::kUnknownPriority);
  EXPECT_EQ(of({.priority = 0, .finished = true}), Protection::kFinished);
  EXPECT_EQ(of({.namespace_name = "shop", .name = "db-0", .priority = 0}), Protection::kConfigured);
  EXPECT_EQ(protection_of({.priority = 0}, true, {}), Protection::kAgent);
}

TEST(Victims, AreNeverProtectedAndEachIsNeeded) {
  EXPECT_TRUE(rc::check([] {
    const auto mebibytes = [](int most) { return 1_MiB * *rc::gen::inRange(0, most); };
    Scene scene{};
    Quantity evictable;
    for (int i = *rc::gen::inRange(0, 30); i > 0; --i) {
      PodReading& pod = scene.add({std::to_string(i),
                                   *rc::gen::element(kBestEffort, kBurstable, kGuaranteed),
                                   mebibytes(300),
                                   mebibytes(300),
                                   {},
                                   *rc::gen::inRange(0, 3)});
      pod.protection = *rc::gen::element(Protection::kNone, Protection::kNone, Protection::kStatic);
      if (pod.protection == Protection::kNone) evictable += pod.usage->held;
    }
    const Quantity deficit = mebibytes(1000) + 1_MiB;
    const Decision decision =
        decide(scene.snapshot, short_by(deficit), *rc::gen::element(Ranking::kQos, Ranking::kKubelet));
    RC_ASSERT(decision.victims.empty() == (evictable < deficit));
    Quantity freed;
    for (const Candidate& victim : decision.victims) freed += scene.snapshot.pods[victim.index].usage->held;
    for (const Candidate& victim : decision.victims) {
      const PodReading& pod = scene.snapshot.pods[victim.index];
      RC_ASSERT(pod.protection == Protection::kNone);
      RC_ASSERT(freed >= deficit && freed - pod.usage->held < deficit);
    }
  }));
}

}  // namespace
}  // namespace plimsoll::eviction
