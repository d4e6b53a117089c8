#include "agent/resize/recommendation.h"

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::resize {
namespace {

Resources followed(const Pod& pod, const Target& target, const Histories& known = {},
                   const Peaks& peaks = {}) {
  const auto wish = follow({.containers = {{"app", target}}}, pod, catch_up(known, pod), peaks);
  return pod.with(wish->resources).containers.at(0).resources;
}

TEST(Recommendation, KeepsTheRatioOfLimitToRequest) {
  EXPECT_EQ(followed(pod_with(kBurstableSize), {150_mCPU, 100_MiB}),
            (Resources{{150_mCPU, 300_mCPU}, {100_MiB, 200_MiB}}));
}

TEST(Recommendation, InventsNoLimit) {
  EXPECT_EQ(followed(pod_with({.cpu = {.request = 200_mCPU}}), {.cpu = 300_mCPU}),
            (Resources{.cpu = {.request = 300_mCPU}}));
}

TEST(Recommendation, IsNotInflatedByAnEarlierRescue) {
  const Pod before = pod_with(kBurstableSize);
  const Pod rescued = before.with({{"app", {.memory = {.limit = 256_MiB}}}});
  Histories histories = catch_up({}, before);
  note_resize(histories, Cause::kRescue, {{"app", rescued.containers[0].resources}});
  EXPECT_EQ(followed(rescued, {.memory = 200_MiB}, histories).memory.limit, 400_MiB);
}

TEST(Recommendation, LowersAMemoryRequestButNotALiveLimit) {
  EXPECT_EQ(followed(pod_with(kBurstableSize), {.memory = 16_MiB}).memory,
            (Allowance<Bytes>{16_MiB, 128_MiB}));
  EXPECT_EQ(followed(pod_with(kGuaranteedSize), {.memory = 16_MiB}), kGuaranteedSize);
}

TEST(Recommendation, AnAllowedShrinkStopsAboveThePeak) {
  Pod pod = pod_with(kGuaranteedSize);
  pod.annotations[annotation::kShrinkMemoryLimit] = "true";
  EXPECT_EQ(followed(pod, {.memory = 16_MiB}, {}, {{"app", 50_MiB}}).memory,
            (Allowance<Bytes>{66_MiB, 66_MiB}));
}

TEST(Recommendation, KeepsABurstablePodBurstable) {
  EXPECT_EQ(followed(pod_with(kBurstableSize), {900_mCPU, 1_GiB, /*requests_only=*/true}),
            (Resources{{199_mCPU, 200_mCPU}, {128_MiB, 128_MiB}}));
}

TEST(Recommendation, IsChosenByNamespaceAndWorkload) {
  Pod pod = pod_with({});
  pod.workload = "Deployment/web";
  const Recommendation web{"shop", "a", "Deployment/web"};
  const Recommendation api{"shop", "b", "Deployment/api"};
  const Recommendation elsewhere{"bank", "c", "Deployment/web"};
  const std::vector all{api, elsewhere, web};
  EXPECT_EQ((*recommendation_for(pod, all))->name, "a");
  EXPECT_THAT(error_of(recommendation_for(pod, std::vector{api})), HasSubstr("belongs to Deployment/web"));
  EXPECT_THAT(error_of(recommendation_for(pod, std::vector{elsewhere})),
              HasSubstr("no VPA in namespace shop"));
  EXPECT_THAT(error_of(recommendation_for(pod, std::vector{web, web})), HasSubstr("2 of them"));
  pod.workload = "StatefulSet/web";
  EXPECT_THAT(error_of(recommendation_for(pod, std::vector{web})), HasSubstr("belongs to StatefulSet/web"));
}

}  // namespace
}  // namespace plimsoll::resize
