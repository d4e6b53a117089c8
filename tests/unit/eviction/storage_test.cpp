#include <rapidcheck.h>

#include "agent/eviction/explain.h"
#include "agent/journal/case.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::eviction {
namespace {

using enum Qos;
using Verdict = Decision::Verdict;

// A disk of 10 GiB with a line at 1 GiB.
Decision on_disk(Scene& scene, Quantity available, Readiness readiness = Readiness::kReady) {
  scene.snapshot.kind = ResourceKind::kDisk;
  scene.snapshot.signals = {{Signal::kNodeFs, 10_GiB, available, available}};
  scene.snapshot.readiness = readiness;
  for (PodReading& pod : scene.snapshot.pods) {
    if (pod.usage) pod.usage->lingering = pod.usage->held;
  }
  return decide(scene.snapshot, {.signal = Signal::kNodeFs, .available = available, .threshold = 1_GiB},
                Ranking::kQos);
}

TEST(DiskOrder, IsPriorityThenTheRunawayThenSizeWhateverTheClass) {
  Scene scene{{"large", kBestEffort, 5_GiB},
              {"small", kBestEffort, 50_MiB},
              {"filler", kGuaranteed, 100_MiB, {}, 20_MiB},
              {"low", kGuaranteed, 2_MiB, {}, {}, -1}};
  const Decision decision = on_disk(scene, 1020_MiB);
  EXPECT_THAT(scene.names(rank(scene.snapshot, Ranking::kQos)),
              ElementsAre("low", "filler", "large", "small"));
  EXPECT_THAT(scene.names(decision.victims), ElementsAre("filler"));
}

TEST(DiskVictims, AHostPathWriterGoesAloneAndThenNobodyIsNibbled) {
  Scene scene{
      {"writer", kBestEffort, {}, {}, 20_MiB}, {"logs", kBestEffort, 5_MiB}, {"cache", kBestEffort, 20_MiB}};
  const Decision first = on_disk(scene, 1023_MiB);
  EXPECT_EQ(first.verdict, Verdict::kStopsGrowth);
  EXPECT_THAT(scene.names(first.victims), ElementsAre("writer"));
  EXPECT_THAT(explain_eviction(scene.snapshot, first, first.victims[0], Ranking::kQos),
              HasSubstr("low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 1023Mi."));

  Scene later{{"logs", kBestEffort, 5_MiB}, {"more-logs", kBestEffort, 5_MiB}};
  EXPECT_EQ(on_disk(later, 1023_MiB).verdict, Verdict::kNoCure);
}

TEST(DiskVictims, OnlyALowerPriorityMakesRoomForTheRunaway) {
  Scene scene{{"writer", kBestEffort, {}, {}, 20_MiB}, {"idle", kBestEffort, 5_GiB}};
  EXPECT_THAT(scene.names(on_disk(scene, 1000_MiB).victims), ElementsAre("writer"));
  scene.add({"low", kBestEffort, 1_GiB, {}, {}, -1});
  EXPECT_THAT(scene.names(on_disk(scene, 1000_MiB).victims), ElementsAre("low"));
}

TEST(DiskVictims, AModestWriterOutlivesAVictimThatLeftTheDiskFull) {
  Scene scene{{"database", kBestEffort, 1_GiB, {}, 5_MiB}};
  EXPECT_EQ(on_disk(scene, {}, Readiness::kReliefUnderWay).verdict, Verdict::kWaiting);
}

TEST(DiskVictims, AtKubeletsLineIdlePodsAreLeftToKubelet) {
  Scene scene{{"idle", kBestEffort, 5_GiB}};
  scene.snapshot.outside_growth_per_second = 50_MiB;
  Shortage shortage = on_disk(scene, 200_MiB).shortage;
  shortage.trigger = Trigger::kAheadOfKubelet;
  EXPECT_THAT(decide(scene.snapshot, shortage, Ranking::kQos).victims, IsEmpty());
}

TEST(DiskVictims, NobodyPaysForAHostProcess) {
  Scene scene{{"logger", kBestEffort, 50_MiB, {}, 1_MiB}};
  scene.snapshot.outside_growth_per_second = 50_MiB;
  EXPECT_EQ(on_disk(scene, 1020_MiB).verdict, Verdict::kNoCure);
  scene.snapshot.outside_growth_per_second = {};
  EXPECT_EQ(on_disk(scene, 200_MiB).verdict, Verdict::kNoCure);
}

TEST(DiskVictims, APodThatCannotBeMeasuredIsNotGuilty) {
  Scene scene{{"measured", kBestEffort, 300_MiB, {}, {}, -1}};
  scene.add({"unknown", kBestEffort, {}, {}, {}, -2}).usage.reset();
  EXPECT_THAT(scene.names(on_disk(scene, 1000_MiB).victims), ElementsAre("measured"));
}

TEST(DiskVictims, OnlyARunawayGoesBeforeTheMeasuring) {
  Scene still{{"large", kBestEffort, 5_GiB}};
  EXPECT_EQ(on_disk(still, 1000_MiB, Readiness::kUnmeasured).verdict, Verdict::kWaiting);
  Scene filling{{"large", kBestEffort, 5_GiB}, {"filler", kBestEffort, {}, {}, 20_MiB}};
  EXPECT_THAT(filling.names(on_disk(filling, 1000_MiB, Readiness::kUnmeasured).victims),
              ElementsAre("filler"));
  filling.add({"low", kBestEffort, {}, {}, {}, -1}).usage.reset();
  EXPECT_EQ(on_disk(filling, 1000_MiB, Readiness::kUnmeasured).verdict, Verdict::kWaiting);
}

TEST(DiskVictims, ReclaimComesFirstUnlessTheDiskIsAboutToFill) {
  Scene scene{{"filler", kBestEffort, 1_GiB, {}, 100_MiB}};
  EXPECT_EQ(on_disk(scene, 1000_MiB, Readiness::kReliefUnderWay).verdict, Verdict::kWaiting);
  EXPECT_THAT(scene.names(on_disk(scene, 250_MiB, Readiness::kReliefUnderWay).victims),
              ElementsAre("filler"));
}

TEST(PidVictims, TheBombGoesAndALargeStillPodStays) {
  Scene scene{{"pool", kBestEffort, {500}}, {"bomb", kGuaranteed, {400}, {}, {100}}};
  scene.snapshot.kind = ResourceKind::kPids;
  const Decision decision =
      decide(scene.snapshot, {.signal = Signal::kPids, .available = {99}, .threshold = {100}}, Ranking::kQos);
  EXPECT_THAT(scene.names(decision.victims), ElementsAre("bomb"));
  EXPECT_THAT(explain_eviction(scene.snapshot, decision, decision.victims[0], Ranking::kQos),
              HasSubstr("low on resource: pids. Threshold quantity: 100, available: 99."));
  EXPECT_THAT(scene.names(rank(scene.snapshot, Ranking::kKubelet)), ElementsAre("pool", "bomb"));
}

std::optional<Trigger> by_default(Signal signal, Quantity capacity, Quantity available, Quantity growth) {
  const Settings settings{.pid_floor = {.share = 0.05}};
  const Threshold kubelet_line{.share = signal == Signal::kPids ? 0 : 0.1};
  LineState state{.below_since = Time(1h)};
  const auto shortage =
      assess({signal, capacity, available, available, false, growth, growth},
             lines_for(line_settings_of(settings, signal, kubelet_line), capacity), Time(2h), state);
  return shortage ? std::optional(shortage->trigger) : std::nullopt;
}

TEST(DefaultLines, ADiskIsLeftToKubeletUntilItWouldFillFirst) {
  EXPECT_EQ(by_default(Signal::kNodeFs, 10_GiB, 500_MiB, 1_GiB), std::nullopt);
  EXPECT_EQ(by_default(Signal::kNodeFs, 10_GiB, 200_MiB, 5_MiB), std::nullopt);
  EXPECT_EQ(by_default(Signal::kNodeFs, 10_GiB, 200_MiB, 50_MiB), Trigger::kAheadOfKubelet);
}

TEST(DefaultLines, PidsHaveAFloorThatANodeMayRestUnder) {
  EXPECT_EQ(by_default(Signal::kPids, {100'000}, {4000}, {}), std::nullopt);
  EXPECT_EQ(by_default(Signal::kPids, {100'000}, {4000}, {100}), Trigger::kFloor);
  EXPECT_EQ(by_default(Signal::kPids, {100'000}, {20}, {}), Trigger::kFloor);
}

TEST(DiskVictims, AreNeverProtectedOrUnconfirmedAndAreTheSameWhenReplayed) {
  EXPECT_TRUE(rc::check([] {
    const auto mebibytes = [](int most) { return 1_MiB * *rc::gen::inRange(0, most); };
    Scene scene{};
    for (int i = *rc::gen::inRange(0, 12); i > 0; --i) {
      PodReading& pod = scene.add({std::to_string(i),
                                   kBurstable,
                                   mebibytes(900),
                                   {},
                                   i % 2 == 0 ? mebibytes(80) : Bytes{},
                                   *rc::gen::inRange(0, 3)});
      if (i % 5 == 0) pod.protection = Protection::kStatic;
      if (i % 7 == 0) pod.usage.reset();
    }
    scene.snapshot.outside_growth_per_second = mebibytes(30);
    const auto readiness = static_cast<Readiness>(*rc::gen::inRange(0, 3));
    const Decision decision = on_disk(scene, mebibytes(1024), readiness);
    for (const Candidate& victim : decision.victims) {
      RC_ASSERT(scene.snapshot.pods[victim.index].protection == Protection::kNone);
      RC_ASSERT(readiness == Readiness::kReady || victim.runaway);
    }
    const Settings settings{.eviction_hard = {{"nodefs.available", {.quantity = 1_GiB}}}};
    const v1::Inputs inputs = journal::to_inputs(scene.snapshot, decision, settings, {}, {});
    const journal::Case again(inputs, journal::settings_of(inputs));
    RC_ASSERT(scene.names(again.decision.value().victims) == scene.names(decision.victims));
  }));
}

}  // namespace
}  // namespace plimsoll::eviction
