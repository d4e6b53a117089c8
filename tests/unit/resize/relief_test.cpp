#include "agent/resize/ceiling.h"
#include "agent/resize/cpu_relief.h"
#include "agent/resize/rescue.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::resize {
namespace {

Pod annotated(const char* key, const char* value) {
  Pod pod = pod_with(kBurstableSize);
  pod.annotations[key] = value;
  return pod;
}

Result<std::optional<Bytes>> ceiling_of(const char* text) {
  const Pod pod = annotated(annotation::kRescueCeiling, text);
  return rescue_ceiling(pod, catch_up({}, pod).at("app"));
}

TEST(Ceiling, IsAQuantityOrAFactor) {
  EXPECT_EQ(*ceiling_of("1Gi"), 1_GiB);
  EXPECT_EQ(*ceiling_of("1.5x"), 192_MiB);
  for (const char* text : {"", "x", "0.5x", "2X", "twice", "nanx"})
    EXPECT_THAT(error_of(ceiling_of(text)), HasSubstr("rescue-ceiling")) << text;
}

TEST(Ceiling, DoesNotCompoundButFollowsTheOwner) {
  const Pod pod = annotated(annotation::kRescueCeiling, "2x");
  const Pod rescued = pod.with({{"app", {.memory = {.limit = 256_MiB}}}});
  Histories histories = catch_up({}, pod);
  note_resize(histories, Cause::kRescue, {{"app", rescued.containers[0].resources}});
  EXPECT_EQ(*rescue_ceiling(rescued, catch_up(histories, rescued).at("app")), 256_MiB);
  const Pod edited = rescued.with({{"app", {.memory = {.limit = 300_MiB}}}});
  EXPECT_EQ(*rescue_ceiling(edited, catch_up(histories, edited).at("app")), 600_MiB);
}

TEST(Ceiling, ACpuLimitThatARecommendationLoweredMayGoBack) {
  const Pod pod = pod_with(kBurstableSize);
  Histories histories = catch_up({}, pod);
  EXPECT_EQ(*cpu_ceiling(pod, histories.at("app")), std::nullopt);
  note_resize(histories, Cause::kRecommendation,
              {{"app", kBurstableSize.overlaid({.cpu = {25_mCPU, 50_mCPU}})}});
  EXPECT_EQ(*cpu_ceiling(pod, histories.at("app")), 200_mCPU);
}

TEST(Brake, AnUnattendedLeakCrossesItsGapInSeconds) {
  for (Bytes limit = 32_MiB; limit <= 512_GiB; limit = limit * 2) {
    const double gap = (limit - brake_for(limit)) / limit;
    EXPECT_THAT(85 * (limit / 1_MiB) * gap * gap * gap, AllOf(::testing::Gt(1.9), ::testing::Lt(2.2)))
        << limit;
    EXPECT_LT(demand_level(limit), brake_for(limit));
  }
}

TEST(Lift, GoesToTheCeilingOrAsFarAsTheMarginAllows) {
  EXPECT_EQ(lifted_limit(128_MiB, 256_MiB, 1_GiB), 256_MiB);
  EXPECT_EQ(lifted_limit(128_MiB, 256_MiB, 50_MiB), 178_MiB);
  EXPECT_EQ(lifted_limit(128_MiB, 256_MiB, 5_MiB), std::nullopt);
  EXPECT_EQ(lifted_limit(128_MiB, 256_MiB, Bytes{-1}), std::nullopt);
  EXPECT_EQ(lifted_limit(128_MiB, 128_MiB, 1_GiB), std::nullopt);
}

TEST(Lift, AHugeCeilingLeavesMarginForOthers) {
  EXPECT_EQ(lifted_limit(128_MiB, 1024_GiB, 8_GiB), 4_GiB + 128_MiB);
}

TEST(Lift, WhatIsLiftedAndNotYetUsedStaysPromised) {
  EXPECT_EQ(still_promised(256_MiB, 128_MiB, 200_MiB), 56_MiB);
  EXPECT_EQ(still_promised(256_MiB, 128_MiB, 10_MiB), 128_MiB);
}

// The verdict once `reading` has lasted for `lasted`.
std::optional<Millicores> relief(const CpuReading& reading, Duration lasted) {
  CpuReliefState state;
  EXPECT_EQ(relieved_limit(reading, 30s, Time(1h), state), std::nullopt);
  return relieved_limit(reading, 30s, Time(1h) + lasted, state);
}

TEST(CpuRelief, NeedsSustainedThrottlingAndIdleCpu) {
  CpuReading throttled{200_mCPU, 200_mCPU, 1000_mCPU, 200_mCPU, 1.0, 4000_mCPU};
  EXPECT_EQ(relief(throttled, 250ms), std::nullopt);
  EXPECT_EQ(relief(throttled, 500ms), 1000_mCPU);
  throttled.node_idle = 500_mCPU;
  EXPECT_EQ(relief(throttled, 500ms), 500_mCPU);
  throttled.node_idle = 100_mCPU;
  EXPECT_EQ(relief(throttled, 1h), std::nullopt);
}

TEST(CpuRelief, ReturnsWhenUnneededOrWhenTheNodeIsFull) {
  CpuReading raised{1000_mCPU, 200_mCPU, 1000_mCPU, 600_mCPU, 0, 1000_mCPU};
  EXPECT_EQ(relief(raised, 1h), std::nullopt);
  raised.node_idle = {};
  EXPECT_EQ(relief(raised, 30s), 200_mCPU);
  raised = {1000_mCPU, 200_mCPU, 1000_mCPU, 50_mCPU, 0, 1000_mCPU};
  EXPECT_EQ(relief(raised, 29s), std::nullopt);
  EXPECT_EQ(relief(raised, 30s), 200_mCPU);
}

}  // namespace
}  // namespace plimsoll::resize
