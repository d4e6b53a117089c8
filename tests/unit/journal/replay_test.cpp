#include "agent/journal/replay.h"

#include <rapidcheck.h>

#include "agent/journal/case.h"
#include "agent/journal/story.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::journal {
namespace {

using enum Qos;

Settings with_line(Bytes line) { return {.eviction_hard = {{"memory.available", {.quantity = line}}}}; }

// Decides as the guard does, and gives the first entry that the daemon would store.
v1::JournalEntry recorded(Scene& scene, const Settings& settings, Bytes available) {
  const Reading reading{.capacity = 4_GiB, .available = available, .kubelet_available = available};
  scene.snapshot.signals = {reading};
  eviction::LineState state;
  const auto shortage = assess(reading, lines_for(line_settings_of(settings, Signal::kMemory, {}), 4_GiB),
                               scene.snapshot.time, state);
  const eviction::Decision decision = decide(scene.snapshot, shortage.value(), settings.ranking);
  v1::JournalEntry entry;
  if (!decision.victims.empty()) entry.set_pod("ns/" + scene.names(decision.victims).front());
  *entry.mutable_inputs() = to_inputs(scene.snapshot, decision, settings, {},
                                      std::vector<Quantity>{900_MiB, 500_MiB, 400_MiB, available});
  return entry;
}

class Mixed : public ::testing::Test {
 protected:
  v1::Replay::Decision replayed(const std::string& config) const {
    return replay(std::vector{entry_}, Scratch().write("trial.yaml", config)).value().decisions(0);
  }

  Scene scene_{{"tiny", kBestEffort, 1_MiB, {}, {}, -1},
               {"best-effort", kBestEffort, 200_MiB},
               {"over", kBurstable, 800_MiB, 100_MiB}};
  const v1::JournalEntry entry_ = recorded(scene_, with_line(300_MiB), 290_MiB);
};

TEST_F(Mixed, OtherSettingsChangeTheVictim) {
  EXPECT_TRUE(replayed("log-level: debug").same());
  EXPECT_THAT(replayed("ranking: kubelet").replayed(), ElementsAre("ns/over"));
  EXPECT_THAT(replayed("protect: [ns/best-*]").replayed(), ElementsAre("ns/over"));
  EXPECT_THAT(replayed("eviction-hard: memory.available<200Mi").note(),
              HasSubstr("not have been a shortage"));
  EXPECT_THAT(replayed("eviction-hard: memory.available<600Mi").note(), HasSubstr("at least 2 s earlier"));
}

TEST_F(Mixed, TheStorySaysWhyEachOtherPodStayed) {
  const v1::Story story = story_of(entry_);
  EXPECT_EQ(story.shortage(), "memory.available was 290Mi, against a line of 300Mi.");
  ASSERT_EQ(story.pods_size(), 3);
  EXPECT_THAT(story.pods(0).why(), HasSubstr("not needed for the cure"));
  EXPECT_EQ(story.pods(1).fate(), "chosen");
  EXPECT_THAT(story.pods(2).why(), HasSubstr("later in the order"));
}

TEST_F(Mixed, AnEntryWithImpossibleNumbersIsStillTold) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  v1::JournalEntry entry = entry_;
  v1::Inputs& inputs = *entry.mutable_inputs();
  inputs.add_victims(99);
  inputs.set_outside_growth(-kMost);
  inputs.mutable_level()->set_available(-kMost);
  inputs.mutable_level()->set_below_nanoseconds(-kMost);
  inputs.mutable_policy()->mutable_minimum_reclaim()->set_quantity(kMost);
  for (v1::Inputs::Pod& pod : *inputs.mutable_pods()) pod.mutable_usage()->set_held(kMost);
  EXPECT_EQ(story_of(entry).pods_size(), 3);
  EXPECT_THAT(replay(std::vector{entry}, {})->decisions(0).recorded(), ElementsAre("ns/best-effort", "?"));
  inputs.set_victims(0, 99);
  EXPECT_EQ(replay(std::vector{entry}, {})->decisions_size(), 0);
}

TEST(Replay, WithUnchangedSettingsReproducesEveryDecision) {
  EXPECT_TRUE(rc::check([] {
    const auto mebibytes = [](int most) { return 1_MiB * *rc::gen::inRange(0, most); };
    Scene scene{};
    for (int i = *rc::gen::inRange(0, 20); i > 0; --i) {
      PodReading& pod = scene.add({std::to_string(i), *rc::gen::element(kBestEffort, kBurstable, kGuaranteed),
                                   mebibytes(400), mebibytes(300), mebibytes(20), *rc::gen::inRange(0, 3)});
      if (i % 3 == 0) pod.allowance.limit = mebibytes(500);
      if (i % 5 == 0) pod.protection = Protection::kStatic;
      if (i % 7 == 0) pod.evicted_at = scene.snapshot.time - std::chrono::seconds(*rc::gen::inRange(0, 60));
      if (i % 11 == 0) pod.usage.reset();
    }
    scene.snapshot.outside_growth_per_second = mebibytes(30);
    Settings settings = with_line(1_GiB);
    settings.memory_floor = mebibytes(500);
    settings.eviction_minimum_reclaim["memory.available"].quantity = mebibytes(200);
    settings.ranking = *rc::gen::element(eviction::Ranking::kQos, eviction::Ranking::kKubelet);
    RC_ASSERT(replay(std::vector{recorded(scene, settings, mebibytes(1000))}, {})->decisions(0).same());
  }));
}

}  // namespace
}  // namespace plimsoll::journal
