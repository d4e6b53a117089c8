#include "agent/daemon/discovery/sandbox_pod.h"

#include "tests/unit/support/matchers.h"

namespace plimsoll::daemon {
namespace {

Pod pod_annotated(const Annotations& annotations) {
  const cgroups::PodCgroup cgroup{.uid = "u", .tier = cgroups::Tier::kBurstable, .containers = {{"id"}}};
  const RuntimeState runtime{.containers = {{"id", {"app", {.resources = {100'000, 50'000, 256, 1 << 30}}}}}};
  return runtime_pod(
      cgroup, {.pod_namespace = "shop", .pod_name = "web\n", .ready = true, .annotations = annotations},
      runtime, {});
}

TEST(RuntimePod, TakesItsClassFromThePathAndTheRestFromAnnotations) {
  const Pod pod = pod_annotated({{annotation::kPriority, "-5"}, {annotation::kMemoryRequest, "256Mi"}});
  EXPECT_EQ(pod.full_name(), "shop/web\\n");
  EXPECT_EQ(pod.qos, Qos::kBurstable);
  EXPECT_EQ(pod.priority, -5);
  EXPECT_EQ(total_resources(pod), (Resources{{250_mCPU, 500_mCPU}, {256_MiB, 1_GiB}}));
}

TEST(RuntimePod, AMistypedAnnotationProtectsThePod) {
  EXPECT_EQ(pod_annotated({}).priority, 0);
  EXPECT_EQ(pod_annotated({{annotation::kPriority, "high"}}).priority, std::nullopt);
  EXPECT_EQ(pod_annotated({{annotation::kMemoryRequest, "1GB"}}).priority, std::nullopt);
}

}  // namespace
}  // namespace plimsoll::daemon
