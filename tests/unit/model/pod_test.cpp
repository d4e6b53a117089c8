#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll {
namespace {

Container with_memory(Role role, Bytes amount) {
  return {.role = role, .resources = {.memory = {amount, amount}}};
}

TEST(Qos, FollowsRequestsAndLimits) {
  EXPECT_EQ(pod_with({}).qos, Qos::kBestEffort);
  EXPECT_EQ(pod_with({.cpu = {.request = 0_mCPU}}).qos, Qos::kBestEffort);
  EXPECT_EQ(pod_with(kBurstableSize).qos, Qos::kBurstable);
  EXPECT_EQ(pod_with({.memory = {1_GiB, 1_GiB}}).qos, Qos::kBurstable);
  EXPECT_EQ(pod_with(kGuaranteedSize).qos, Qos::kGuaranteed);
}

TEST(Qos, CountsSidecarsAndInitContainers) {
  for (const Role role : {Role::kSidecar, Role::kInit})
    EXPECT_EQ(pod_of({{.role = role}, {.resources = kGuaranteedSize}}).qos, Qos::kBurstable);
}

TEST(Qos, IsDecidedByPodLevelResourcesAlone) {
  Pod pod = pod_with({});
  pod.pod_level = kGuaranteedSize;
  EXPECT_EQ(derive_qos(pod), Qos::kGuaranteed);
  EXPECT_EQ(total_resources(pod), kGuaranteedSize);
}

TEST(Totals, TakeTheLargerOfInitAndRunning) {
  const auto total = [](Bytes init) {
    return total_resources(pod_of({with_memory(Role::kSidecar, 10_MiB), with_memory(Role::kInit, init),
                                   with_memory(Role::kSidecar, 20_MiB), with_memory(Role::kMain, 100_MiB)}))
        .memory;
  };
  EXPECT_EQ(total(50_MiB).request, 130_MiB);
  EXPECT_EQ(total(500_MiB).request, 510_MiB);
  EXPECT_EQ(total(500_MiB).limit, 510_MiB);
}

TEST(Totals, AddOverheadAndHaveNoLimitIfAContainerHasNone) {
  Pod pod = pod_of({with_memory(Role::kMain, 100_MiB), {}});
  pod.memory_overhead = 5_MiB;
  EXPECT_EQ(total_resources(pod).memory, (Allowance<Bytes>{105_MiB, std::nullopt}));
}

}  // namespace
}  // namespace plimsoll
