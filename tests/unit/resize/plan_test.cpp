#include "agent/resize/plan.h"

#include <rapidcheck.h>

#include "agent/resize/cpu_units.h"
#include "agent/resize/refusal.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::resize {
namespace {

std::string verdict(const Pod& pod, const Resources& wish, const NodeFacts& node = {},
                    const Peaks& peaks = {}) {
  const auto plan = plan_resize(pod, {{"app", wish}}, peaks, node, /*allow_restart=*/false);
  return plan.ok() ? describe(*plan) : reason_of(plan.status());
}

TEST(Plan, ListsOnlyWhatChanges) {
  EXPECT_EQ(verdict(pod_with(kBurstableSize), {.cpu = {.request = 100_mCPU}, .memory = {.limit = 256_MiB}}),
            "app limits.memory 128Mi -> 256Mi");
  EXPECT_EQ(verdict(pod_with(kBurstableSize), kBurstableSize), "");
}

TEST(Plan, NeverChangesTheClass) {
  EXPECT_EQ(verdict(pod_with({}), {.memory = {.request = 64_MiB}}), "QosChange");
  EXPECT_EQ(verdict(pod_with(kBurstableSize), kGuaranteedSize), "QosChange");
  EXPECT_EQ(verdict(pod_with(kGuaranteedSize), {.memory = {.limit = 256_MiB}}), "QosChange");
}

TEST(Plan, RefusesImpossibleValuesAndPods) {
  Pod pod = pod_with(kBurstableSize);
  EXPECT_EQ(verdict(pod, {.memory = {.request = 256_MiB}}), "Invalid");
  EXPECT_EQ(verdict(pod, {.cpu = {.request = 0_mCPU}}), "Invalid");
  EXPECT_EQ(verdict(pod_of({{.name = "other"}}), kBurstableSize), "Invalid");
  EXPECT_EQ(verdict(pod_of({{.name = "app", .role = Role::kInit}}), kBurstableSize), "Unsupported");
  pod.pod_level = kBurstableSize;
  EXPECT_EQ(verdict(pod, {.cpu = {.request = 50_mCPU}}), "Unsupported");
}

TEST(Plan, KeepsALimitAboveThePeakAndAMargin) {
  const Pod pod = pod_with(kBurstableSize);
  EXPECT_EQ(verdict(pod, {.memory = {.limit = 95_MiB}}, {}, {{"app", 80_MiB}}), "BelowUsage");
  EXPECT_EQ(verdict(pod, {.memory = {.limit = 96_MiB}}, {}, {{"app", 80_MiB}}),
            "app limits.memory 128Mi -> 96Mi");
  EXPECT_EQ(verdict(pod, {.memory = {.limit = 96_MiB}}, {}, {{"app", std::nullopt}}), "Unavailable");
  EXPECT_EQ(
      verdict(pod_with({.memory = {.request = 8_MiB}}), {.memory = {.limit = 64_MiB}}, {}, {{"app", 80_MiB}}),
      "BelowUsage");
}

TEST(Plan, OnlyAGrowingRequestNeedsRoom) {
  const NodeFacts overbooked{.spare_cpu = 10_mCPU, .spare_memory = Bytes{-1}};
  const Pod pod = pod_with(kBurstableSize);
  EXPECT_EQ(verdict(pod, {.cpu = {.request = 111_mCPU}}, overbooked), "NoRoom");
  EXPECT_EQ(verdict(pod, {.cpu = {.request = 110_mCPU}}, overbooked), "app requests.cpu 100m -> 110m");
}

TEST(Plan, HonoursKubeletsManagersAndSwap) {
  const Resources more_cpu{.cpu = {1000_mCPU, 1000_mCPU}};
  const Resources more_memory{.memory = {1_GiB, 1_GiB}};
  EXPECT_EQ(verdict(pod_with(kGuaranteedSize), more_cpu, {.static_cpu_manager = true}), "StaticPolicy");
  EXPECT_THAT(verdict(pod_with(kGuaranteedSize), more_memory, {.static_cpu_manager = true}),
              HasSubstr("-> 1Gi"));
  EXPECT_THAT(verdict(pod_with(kBurstableSize), more_cpu, {.static_cpu_manager = true}), HasSubstr("-> 1"));
  EXPECT_EQ(verdict(pod_with(kGuaranteedSize), more_memory, {.static_memory_manager = true}), "StaticPolicy");
  EXPECT_EQ(verdict(pod_with(kBurstableSize), more_memory, {.limited_swap = true}), "Infeasible");
}

TEST(Plan, HonoursResizePolicy) {
  const Pod pod = pod_of({{.name = "app", .resources = kBurstableSize, .restarts_for_memory = true}});
  EXPECT_EQ(verdict(pod, {.memory = {.limit = 1_GiB}}), "RestartRequired");
  EXPECT_THAT(verdict(pod, {.cpu = {.limit = 300_mCPU}}), HasSubstr("-> 300m"));
  EXPECT_TRUE(plan_resize(pod, {{"app", {.memory = {.limit = 1_GiB}}}}, {}, {}, true)->restarts);
}

TEST(Plan, SplitsOffWhatAQuotaCannotObjectTo) {
  const Plan plan{{{"app", kBurstableSize}}, {{"app", {{50_mCPU, 400_mCPU}, {100_MiB, 100_MiB}}}}};
  EXPECT_EQ(decreases_of(plan).at("app"), (Resources{{50_mCPU, 200_mCPU}, {64_MiB, 100_MiB}}));
}

TEST(Plan, YieldsToWhatSomebodyElseHasChangedSince) {
  const Plan lift{{{"app", kBurstableSize}},
                  {{"app", kBurstableSize.overlaid({.memory = {.limit = 256_MiB}})}}};
  const auto left_after = [&](const Resources& theirs) {
    return describe(rebased(lift, pod_with(kBurstableSize.overlaid(theirs))));
  };
  EXPECT_EQ(left_after({.cpu = {.limit = 900_mCPU}}), "app limits.memory 128Mi -> 256Mi");
  EXPECT_EQ(left_after({.memory = {.limit = 1_GiB}}), "");
  EXPECT_EQ(left_after({.memory = {.request = 100_MiB}}), "app limits.memory 128Mi -> 256Mi");
}

TEST(Plan, StepsDownByHalves) {
  EXPECT_EQ(next_step_down(1_GiB, 100_MiB), 512_MiB);
  EXPECT_EQ(next_step_down(128_MiB, 100_MiB), 100_MiB);
}

TEST(CpuUnits, MatchKubelet) {
  EXPECT_EQ(shares_for(100_mCPU), 102);
  EXPECT_EQ(pod_weight_for(1000_mCPU), 39);
  EXPECT_EQ(quota_for(5_mCPU, 100'000), 1000);
  for (Millicores request = 3_mCPU; request < 5000_mCPU; request += 1_mCPU)
    ASSERT_EQ(request_for(shares_for(request)), request);
}

TEST(Plan, WhateverIsAdmittedIsSafe) {
  EXPECT_TRUE(rc::check([] {
    const auto maybe = [](auto unit) {
      const int count = *rc::gen::resize(100, rc::gen::inRange(0, 5));
      return count == 0 ? std::nullopt : std::optional(unit * count);
    };
    const Pod pod = pod_with(*rc::gen::element(Resources{}, kBurstableSize, kGuaranteedSize));
    const Resources wish{{maybe(100_mCPU), maybe(100_mCPU)}, {maybe(32_MiB), maybe(32_MiB)}};
    const Bytes peak = 1_MiB * *rc::gen::inRange(0, 120);
    const auto plan = plan_resize(pod, {{"app", wish}}, {{"app", peak}}, {}, false);
    if (!plan.ok() || plan->to.empty()) return;
    const Resources after = plan->to.at("app");
    RC_ASSERT(derive_qos(pod.with(plan->to)) == pod.qos);
    RC_ASSERT((after.cpu.request <= after.cpu.limit && after.memory.request <= after.memory.limit));
    RC_ASSERT((after.memory.limit > peak));
  }));
}

}  // namespace
}  // namespace plimsoll::resize
