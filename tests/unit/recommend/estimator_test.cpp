#include "agent/recommend/estimator.h"

#include <rapidcheck.h>

#include <cmath>
#include <functional>
#include <random>

#include "tests/unit/support/matchers.h"

namespace plimsoll::recommend {
namespace {

using ::testing::Ge;
using ::testing::Le;

constexpr WallTime kMidnight{20'000 * 24h};
constexpr Method kMethods[] = {Method::kDefault, Method::kVpa, Method::kP95};

template <class Value>
auto between(Value least, Value most) {
  return AllOf(Ge(least), Le(most));
}

struct Use {
  double cores;
  Bytes memory;
};

// One container's life, sampled.
struct Life {
  Estimator estimator;
  Duration interval = 5min;
  WallTime now = kMidnight;

  Life& run(Duration span, const std::function<Use(Duration)>& use_at) {
    for (const WallTime end = now + span; now < end; now += interval) {
      const Use use = use_at(now - kMidnight);
      estimator.add(Sample{.time = now, .cpu_cores = use.cores, .memory_peak = use.memory});
    }
    return *this;
  }
  Life& run(Duration span, Use use) {
    return run(span, [use](Duration) { return use; });
  }
  Millicores cpu(Pace pace = Pace::kFollowing) const { return estimator.advice(pace).cpu.value().target; }
  Bytes memory(Pace pace = Pace::kFollowing) const { return estimator.advice(pace).memory.value().target; }
};

std::vector<Sample> some_samples() {
  const auto up_to = [](int most) { return *rc::gen::resize(100, rc::gen::inRange(0, most)); };
  std::vector<Sample> samples(1 + up_to(60));
  const int minutes = *rc::gen::element(10, 3000, 7 * 1440);
  for (Sample& sample : samples) {
    sample = {.time = kMidnight + up_to(minutes) * 1min,
              .cpu_cores = up_to(4000) / 1000.0,
              .throttled = up_to(11) / 10.0,
              .memory_peak = 1_MiB * up_to(4000),
              .starting = up_to(20) == 0};
  }
  return samples;
}

Estimator fed(Method method, const std::vector<Sample>& samples) {
  Estimator estimator(method);
  for (const Sample& sample : samples) estimator.add(sample);
  return estimator;
}

TEST(Estimator, AdvisesFromTheFirstSampleAndOnlyOnWhatItSaw) {
  for (const Method method : kMethods) {
    Estimator estimator(method);
    estimator.add(Sample{.time = kMidnight, .cpu_cores = NAN, .memory_peak = Bytes{-1}});
    EXPECT_EQ(estimator.advice(), Advice{});
    estimator.add(Sample{.time = kMidnight, .cpu_cores = 0.5});
    const Advice advice = estimator.advice();
    EXPECT_THAT(advice.cpu.value().target, between(500_mCPU, 600_mCPU));
    EXPECT_FALSE(advice.memory);
    EXPECT_EQ(advice.confidence(), "low");
  }
}

TEST(Estimator, FitsASteadyLoadClosely) {
  Life life;
  life.run(48h, {0.5, 1000_MiB});
  EXPECT_THAT(life.cpu(), between(500_mCPU, 525_mCPU));
  EXPECT_THAT(life.memory(), between(1020_MiB, 1060_MiB));
  EXPECT_GE(life.estimator.advice().memory_limit, 1300_MiB);
}

TEST(Estimator, FollowsALoadThatLastsButNotASpikeThatDoesNot) {
  const auto spiky = [](Duration at) { return Use{at % 7h == 0s ? 2 : 0.1, 100_MiB}; };
  const auto shifts = [](Duration at) { return Use{at % 7h < 2h ? 2 : 0.1, 100_MiB}; };
  EXPECT_LT(Life().run(42h + 5min, spiky).cpu(), 150_mCPU);
  EXPECT_GE(Life().run(42h + 5min, shifts).cpu(), 2000_mCPU);

  Life resting;
  resting.run(47h, shifts);
  EXPECT_LT(resting.cpu(), 150_mCPU);
  EXPECT_GE(resting.cpu(Pace::kSteady), 2000_mCPU);
}

TEST(Estimator, MakesRoomAheadOfANightlyJobAndAlwaysInTheLimit) {
  const auto nightly = [](Duration at) { return Use{0.1, at % 24h == 3h ? 900_MiB : 300_MiB}; };
  Life life;
  life.run(4 * 24h + 12h, nightly);
  EXPECT_LT(life.memory(), 350_MiB);
  EXPECT_GT(life.estimator.advice().memory_limit, 900_MiB);
  EXPECT_GT(life.memory(Pace::kSteady), 900_MiB);
  EXPECT_GT(life.run(14h + 55min, nightly).memory(), 900_MiB);
}

TEST(Estimator, GivesLikeAdviceAtAnyInterval) {
  const auto daily = [](Duration at) {
    const double wave = 2 + std::sin(seconds_in(at) / seconds_in(24h) * 2 * M_PI);
    return Use{wave, 500_MiB * wave};
  };
  const Life usual = Life().run(54h, daily);
  for (const Duration interval : {Duration(15s), Duration(1min), Duration(15min)}) {
    const Life other = Life{.interval = interval}.run(54h, daily);
    EXPECT_NEAR(other.cpu() / usual.cpu(), 1, 0.06);
    EXPECT_NEAR(other.memory() / usual.memory(), 1, 0.04);
  }
}

TEST(Estimator, TakesThrottlingForDemand) {
  Life life{.interval = 1min};
  life.run(24h, {0.02, 100_MiB});
  for (int minute = 0; minute < 3; ++minute, life.now += 1min)
    life.estimator.add(Sample{.time = life.now, .cpu_cores = life.cpu().real() / 1000, .throttled = 1});
  EXPECT_GE(life.cpu(), 1000_mCPU);
}

TEST(Estimator, RaisesMemoryOnKillsAlone) {
  Estimator estimator;
  Bytes limit = 32_MiB;
  int kills = 0;
  for (; limit < 200_MiB && kills < 10; ++kills) {
    estimator.add(Shortage{kMidnight + kills * 10s, limit});
    limit = estimator.advice().memory.value().target;
  }
  EXPECT_EQ(kills, 2);
  EXPECT_FALSE(estimator.advice().cpu);
}

TEST(Estimator, KillsUnderACapDoNotAddUp) {
  Life life;
  for (int kill = 0; kill < 20; ++kill) {
    life.run(5min, {0.1, 512_MiB}).estimator.add(Shortage{life.now, 512_MiB});
    EXPECT_THAT(life.memory(), between(600_MiB, 670_MiB));
  }
  EXPECT_THAT(life.run(10 * 24h, {0.1, 600_MiB}).memory(), between(610_MiB, 660_MiB));
}

TEST(Estimator, KeepsAStartUpPeakUntilALaterStartNeedsLess) {
  Life life;
  life.estimator.add(Sample{.time = life.now, .memory_peak = 900_MiB, .starting = true});
  life.run(20 * 24h, {0.1, 300_MiB});
  for (const Pace pace : {Pace::kFollowing, Pace::kSteady})
    EXPECT_GT(life.estimator.advice(pace).memory->lower, 900_MiB);
  life.estimator.add(Sample{.time = life.now, .memory_peak = 300_MiB, .starting = true});
  EXPECT_LT(life.memory(), 400_MiB);
}

TEST(Estimator, LowersNothingBelowTheOwnersFiguresForEightDays) {
  const Resources owners{.cpu = {.request = 50_mCPU}, .memory = {1_GiB, 2_GiB}};
  Life life;
  const Advice early = respecting(owners, life.run(7 * 24h, {0.5, 100_MiB}).estimator.advice());
  EXPECT_GE(early.cpu->target, 500_mCPU);
  EXPECT_EQ(early.memory->target, 1_GiB);
  EXPECT_EQ(early.memory_limit, 2_GiB);
  EXPECT_EQ(early.confidence(), "medium");

  const Advice later = respecting(owners, life.run(25h, {0.5, 100_MiB}).estimator.advice());
  EXPECT_LT(later.memory->target, 120_MiB);
  EXPECT_EQ(later.confidence(), "high");
  EXPECT_EQ(later.memory_limit, 2_GiB);

  life.estimator.add(Sample{.time = life.now, .memory_peak = 100_MiB, .starting = true});
  EXPECT_LT(respecting(owners, life.estimator.advice()).memory_limit, 150_MiB);
}

TEST(Estimator, SilenceIsNotHistory) {
  Life life;
  life.run(1h, {0.5, 100_MiB}).now += 7 * 24h;
  EXPECT_EQ(life.run(1h, {0.5, 100_MiB}).estimator.advice().days, 2);
  life.now += 9 * 24h;
  EXPECT_LT(life.run(1h, {0.5, 100_MiB}).estimator.advice().days, 0.1);
  life.run(9 * 24h, {0.5, 100_MiB}).now += 4 * 24h;
  EXPECT_LT(life.run(1h, {0.5, 100_MiB}).estimator.advice().days, 0.1);
}

// By hand: 0.5 cores lie in the bucket that ends at 511m, and 1 GiB in the one that ends at 1077095457.
TEST(Estimator, VpaTakesTheBucketsEndAndFifteenPercent) {
  Life life{Estimator(Method::kVpa)};
  life.run(48h, {0.5, 1_GiB});
  EXPECT_EQ(life.cpu(), 587_mCPU);
  EXPECT_EQ(life.memory(), Bytes{1'238'659'775});
  life.run(30 * 24h, {0, 1_MiB});
  EXPECT_EQ(life.cpu(), kVpaFloors.cpu);
  EXPECT_EQ(life.memory(), kVpaFloors.memory);
}

TEST(Estimator, P95IsTheNinetyFifthOfAHundred) {
  Life life{Estimator(Method::kP95), 1min};
  life.run(100min, [](Duration at) {
    const auto rank = static_cast<double>(100 - at / 1min);
    return Use{rank / 100, 1_MiB * rank};
  });
  EXPECT_EQ(life.cpu(), 950_mCPU);
  EXPECT_EQ(life.memory(), 95_MiB);
}

TEST(Estimator, AdviceIsOrderedAndOutlastsStorage) {
  EXPECT_TRUE(rc::check([] {
    Estimator estimator = fed(*rc::gen::elementOf(std::vector(kMethods, kMethods + 3)), some_samples());
    Estimator restored = Estimator::parse(estimator.serialized()).value();
    for (const Sample& sample : some_samples()) {
      estimator.add(sample);
      restored.add(sample);
    }
    for (const Pace pace : {Pace::kFollowing, Pace::kSteady}) {
      const Advice advice = estimator.advice(pace);
      RC_ASSERT(advice == restored.advice(pace));
      const auto is_ordered = [](const auto& range, const auto& limit) {
        return range->lower <= range->target && range->target <= range->upper && range->target <= limit;
      };
      RC_ASSERT(is_ordered(advice.cpu, advice.cpu_limit) && is_ordered(advice.memory, advice.memory_limit));
    }
  }));
}

TEST(Estimator, LateAndRepeatedSamplesLeaveTheSameRecord) {
  EXPECT_TRUE(rc::check([] {
    const std::vector<Sample> samples = some_samples();
    std::vector<Sample> resent = samples;
    resent.insert(resent.end(), samples.begin(), samples.end());
    std::ranges::shuffle(resent, std::mt19937(*rc::gen::arbitrary<unsigned>()));
    RC_ASSERT(fed(Method::kDefault, samples).advice(Pace::kSteady) ==
              fed(Method::kDefault, resent).advice(Pace::kSteady));
  }));
}

TEST(Estimator, StateIsSmallAndDamageIsRefused) {
  for (const Method method : kMethods) {
    const std::string bytes = Life{Estimator(method)}.run(1h, {1, 1_GiB}).estimator.serialized();
    for (std::size_t size = 0; size < bytes.size(); size += 7)
      EXPECT_FALSE(Estimator::parse(bytes.substr(0, size)).ok());
    EXPECT_THAT(error_of(Estimator::parse('\x09' + bytes.substr(1))), HasSubstr("format 9"));
  }
  EXPECT_LT(Life().run(12 * 24h, {1, 1_GiB}).estimator.serialized().size(), 1300);
}

}  // namespace
}  // namespace plimsoll::recommend
