#include "agent/eviction/lines.h"

#include "agent/eviction/trend.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::eviction {
namespace {

constexpr Time kStart{1h};
const Lines kInherited =
    lines_for({.kubelet_line = {.quantity = 500_MiB}, .floor = {.quantity = 64_MiB}}, 4_GiB);
const Lines kExplicit =
    lines_for({.explicit_line = Threshold{.quantity = 300_MiB}, .floor = {.quantity = 64_MiB}}, 4_GiB);

Reading reading(Quantity available, Quantity growth = {}) {
  return {.available = available,
          .kubelet_available = available,
          .recent_growth_per_second = growth,
          .sustained_growth_per_second = growth};
}

// The verdict on a reading that has stayed the same for `lasted`.
std::optional<Trigger> trigger(const Reading& seen, const Lines& lines, Duration lasted = {}) {
  LineState state;
  assess(seen, lines, kStart, state);
  const auto shortage = assess(seen, lines, kStart + lasted, state);
  return shortage ? std::optional(shortage->trigger) : std::nullopt;
}

TEST(Thresholds, FollowKubeletsSyntax) {
  const auto parsed = parse_thresholds(std::string_view("memory.available<10%, nodefs.available<1Gi"));
  EXPECT_EQ(value_for(Signal::kMemory, *parsed)->of(1000_MiB), 100_MiB);
  EXPECT_EQ(parse_threshold("100%")->of(1_GiB), Quantity{});
  for (const char* text : {"0", "-1Mi", "101%", "%", "300MB"})
    EXPECT_FALSE(parse_threshold(text).ok()) << text;
  EXPECT_THAT(error_of(parse_thresholds(std::string_view("memory.availabel<1Gi"))),
              HasSubstr("did you mean memory.available?"));
  EXPECT_THAT(error_of(parse_thresholds(std::string_view("memory.available>1Gi"))), HasSubstr("NAME<VALUE"));
}

TEST(Lines, AnExplicitLineIsUsedAsGiven) {
  EXPECT_EQ(trigger(reading(300_MiB, 1_GiB), kExplicit), std::nullopt);
  EXPECT_EQ(trigger(reading(299_MiB), kExplicit), Trigger::kExplicitLine);
  const Lines under_the_floor =
      lines_for({.explicit_line = Threshold{.quantity = 20_MiB}, .floor = {.quantity = 64_MiB}}, 4_GiB);
  EXPECT_EQ(trigger(reading(30_MiB), under_the_floor), std::nullopt);
}

TEST(Lines, AStableLevelASlowLeakAndASpikeAreLeftToKubelet) {
  EXPECT_EQ(trigger(reading(400_MiB), kInherited, 1h), std::nullopt);
  EXPECT_EQ(trigger(reading(400_MiB, 5_MiB), kInherited, 1h), std::nullopt);
  EXPECT_EQ(trigger(reading(400_MiB, 1_GiB), kInherited, 500ms), std::nullopt);
}

TEST(Lines, ALeakThatWouldOutrunKubeletIsNot) {
  EXPECT_EQ(trigger(reading(400_MiB, 50_MiB), kInherited, 1s), Trigger::kAheadOfKubelet);
}

TEST(Lines, TheFloorHoldsEvenWithKubeletsLineOff) {
  EXPECT_EQ(trigger(reading(63_MiB, 2_MiB), lines_for({.floor = {.quantity = 64_MiB}}, 4_GiB)),
            Trigger::kFloor);
}

TEST(Lines, ANodeAtRestUnderTheFloorLosesNothingUntilItThrashes) {
  Reading resting = reading(40_MiB, 300_KiB);
  EXPECT_EQ(trigger(resting, kInherited, 1h), std::nullopt);
  resting.thrashing = true;
  EXPECT_EQ(trigger(resting, kInherited), Trigger::kFloor);
}

TEST(Lines, OneGoodSampleRestartsASoftLinesGracePeriod) {
  const Lines soft = soft_lines_for({.soft_line = {.quantity = 500_MiB}, .soft_grace = 10s}, 4_GiB);
  EXPECT_EQ(trigger(reading(10_MiB), soft, 9s), std::nullopt);
  EXPECT_EQ(trigger(reading(499_MiB), soft, 10s), Trigger::kSoftLine);
  LineState state{.below_since = kStart};
  EXPECT_FALSE(assess(reading(500_MiB), soft, kStart + 9s, state));
  EXPECT_FALSE(assess(reading(499_MiB), soft, kStart + 10s, state));
}

TEST(Lines, ALineThatHasFiredHoldsUntilTheMinimumIsReclaimed) {
  Lines lines = kExplicit;
  lines.minimum_reclaim = 100_MiB;
  LineState state;
  for (const auto& [available, is_short] :
       {std::pair{350_MiB, false}, {299_MiB, true}, {399_MiB, true}, {400_MiB, false}, {350_MiB, false}}) {
    EXPECT_EQ(assess(reading(available), lines, kStart, state).has_value(), is_short) << available;
  }
}

TEST(Lines, CacheIsFreeUnlessGrowthMakesItThrash) {
  Reading cached = reading(900_MiB, 20_MiB);
  cached.kubelet_available = 200_MiB;
  EXPECT_EQ(trigger(cached, kExplicit), std::nullopt);
  cached.thrashing = true;
  EXPECT_EQ(trigger(cached, kExplicit), Trigger::kExplicitLine);
  cached.sustained_growth_per_second = {};
  EXPECT_EQ(trigger(cached, kExplicit), std::nullopt);
}

TEST(Lines, OnlyColdCacheThatWouldFoolKubeletIsReclaimed) {
  Reading cached = reading(2_GiB);
  EXPECT_EQ(cache_to_reclaim(cached, kInherited), Quantity{});
  cached.kubelet_available = 550_MiB;
  EXPECT_EQ(cache_to_reclaim(cached, kInherited), 450_MiB);
  cached.thrashing = true;
  EXPECT_EQ(cache_to_reclaim(cached, kInherited), Quantity{});
  EXPECT_EQ(cache_to_reclaim(reading(550_MiB), kInherited), Quantity{});
}

TEST(Lines, GraceEndsWhenTheMarginWouldNotLast) {
  EXPECT_TRUE(margin_lasts(reading(200_MiB, 200_MiB), kExplicit));
  EXPECT_FALSE(margin_lasts(reading(200_MiB, 2_GiB), kExplicit));
}

TEST(Cap, SlidesWithTime) {
  EvictionCap cap(2, 60s);
  cap.count(kStart);
  EXPECT_EQ(cap.allows_at(1, kStart), kStart);
  cap.count(kStart + 30s);
  EXPECT_EQ(cap.allows_at(1, kStart + 40s), kStart + 60s);
  EXPECT_EQ(cap.allows_at(2, kStart + 40s), kStart + 90s);
  EXPECT_EQ(cap.allows_at(3, kStart + 40s), kStart + 100s);
}

// The sustained rate at the last of these samples, which are a quarter of a second apart.
Quantity sustained(const std::vector<Quantity>& samples) {
  Trend trend(ResourceKind::kMemory);
  for (std::size_t i = 0; i + 1 < samples.size(); ++i) trend.add(kStart + i * 250ms, samples[i]);
  return trend.sustained(kStart + (samples.size() - 1) * 250ms, samples.back());
}

TEST(Trend, TellsALeakFromSpurts) {
  std::vector<Quantity> leak(30);
  for (std::size_t i = 1; i < leak.size(); ++i) leak[i] = leak[i - 1] + 10_MiB;
  EXPECT_EQ(sustained(leak), 40_MiB);
  EXPECT_EQ(sustained({0_MiB, 400_MiB, 400_MiB, 400_MiB, 400_MiB}), Quantity{});
  EXPECT_EQ(sustained({0_MiB, 20_MiB}), 5_MiB);
  EXPECT_EQ(sustained({900_MiB, 0_MiB, 20_MiB, 40_MiB}), 10_MiB);
  EXPECT_EQ(sustained({40_MiB}), Quantity{});
}

TEST(Minute, KeepsEachSecondsLowAndNoMoreThanSixty) {
  Minute minute;
  minute.add(kStart, 5_MiB);
  minute.add(kStart + 100ms, 9_MiB);
  minute.add(kStart + 2s, 7_MiB);
  EXPECT_THAT(minute.seconds(), ElementsAre(5_MiB, 7_MiB, 7_MiB));
  minute.add(kStart + 60s, 8_MiB);
  EXPECT_EQ(minute.seconds().size(), 60);
  EXPECT_EQ(minute.seconds().front(), 7_MiB);
}

TEST(Thrash, NeedsReclaimAtItsOwnLevelInTwoWindows) {
  for (const bool reclaiming : {true, false}) {
    ThrashDetector detector;
    detector.add(kStart, reclaiming, {});
    detector.add(kStart + 1s, reclaiming, 100_MiB);
    EXPECT_FALSE(detector.thrashing());
    detector.add(kStart + 2s, reclaiming, 200_MiB);
    EXPECT_EQ(detector.thrashing(), reclaiming);
  }
}

}  // namespace
}  // namespace plimsoll::eviction
