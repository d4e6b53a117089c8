#include "agent/kube/objects.h"

#include <nlohmann/json.hpp>

#include "tests/unit/support/matchers.h"
#include "tests/unit/support/pods.h"

namespace plimsoll::kube {
namespace {

using nlohmann::json;
using Stage = ResizeProgress::Stage;

Pod parsed(const char* changes) {
  json pod =
      R"({"metadata": {"name": "web", "uid": "u", "generation": 2}, "spec": {"containers": [{"name": "app"}]}})"_json;
  pod.merge_patch(json::parse(changes));
  return parse_pod(pod);
}

TEST(Pods, SidecarsPoliciesAndOurAnnotationsAreRead) {
  const Pod pod = parsed(R"({"metadata": {"annotations": {"other": "x", "plimsoll.io/cpu-ceiling": "2"}},
    "spec": {"priority": 7, "restartPolicy": "OnFailure", "initContainers": [{"name": "proxy", "restartPolicy": "Always",
      "resources": {"requests": {"memory": "1Gi"}}, "lifecycle": {"stopSignal": "SIGQUIT"},
      "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}]}})");
  EXPECT_EQ(pod.containers.at(0),
            (Container{"proxy", Role::kSidecar, {.memory = {.request = 1_GiB}}, {}, false, true, 3}));
  EXPECT_EQ(pod.annotations, (Annotations{{"plimsoll.io/cpu-ceiling", "2"}}));
  EXPECT_EQ(pod.qos, Qos::kBurstable);
  EXPECT_EQ(pod.priority, 7);
  EXPECT_FALSE(pod.restarts_always);
}

TEST(Pods, TheClassInTheStatusWins) {
  EXPECT_EQ(parsed(R"({"status": {"qosClass": "Guaranteed"}})").qos, Qos::kGuaranteed);
}

TEST(Pods, AMirrorPodCannotTakeAnotherPodsUid) {
  const Pod mirror = parsed(R"({"metadata": {"annotations": {"kubernetes.io/config.mirror": "theirs"},
    "ownerReferences": [{"kind": "Node", "name": "n", "controller": true}]}})");
  EXPECT_EQ(mirror.uid, "u");
  EXPECT_TRUE(mirror.is_static);
}

TEST(Pods, AReplicaSetsPodBelongsToItsDeployment) {
  EXPECT_EQ(parsed(R"({"metadata": {"labels": {"pod-template-hash": "5d"},
    "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d", "controller": true}]}})")
                .workload,
            "Deployment/web");
}

TEST(Pods, AVerdictOnAnEarlierResizeDoesNotCount) {
  EXPECT_EQ(parsed(R"({"status": {"observedGeneration": 2}})").resize.stage, Stage::kSettled);
  EXPECT_EQ(parsed(R"({"status": {"observedGeneration": 1}})").resize.stage, Stage::kInProgress);
  const auto stage = [](const char* reason, int generation) {
    const json condition = {{"type", "PodResizePending"},
                            {"status", "True"},
                            {"reason", reason},
                            {"observedGeneration", generation}};
    return parsed(json{{"status", {{"conditions", json::array({condition})}}}}.dump().c_str()).resize.stage;
  };
  EXPECT_EQ(stage("Infeasible", 2), Stage::kInfeasible);
  EXPECT_EQ(stage("Deferred", 2), Stage::kDeferred);
  EXPECT_EQ(stage("Infeasible", 1), Stage::kInProgress);
}

TEST(Patches, AResizeNamesOnlyWhatChangesAndKeepsTheOrder) {
  const Pod pod = pod_of({{.name = "first"}, {.name = "app", .resources = kBurstableSize}});
  EXPECT_EQ(json::parse(resize_patch(pod, {{"app", kBurstableSize.overlaid({.memory = {.limit = 1_GiB}})}})),
            R"({
    "metadata": {"uid": "uid"},
    "spec": {"$setElementOrder/containers": [{"name": "first"}, {"name": "app"}],
             "containers": [{"name": "app", "resources": {"limits": {"memory": "1Gi"}}}]}})"_json);
}

TEST(Pods, AutoscalersOptOutsAreRead) {
  const auto until = [](const char* key, const char* value) {
    const json changes = {{"metadata", {{"annotations", {{key, value}}}}},
                          {"status", {{"startTime", "1970-01-01T01:00:00Z"}}}};
    return parsed(changes.dump().c_str()).opted_out_until;
  };
  EXPECT_EQ(until("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), WallTime::max());
  EXPECT_EQ(until("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"), WallTime{});
  EXPECT_EQ(until("karpenter.sh/do-not-disrupt", "true"), WallTime::max());
  EXPECT_EQ(until("karpenter.sh/do-not-disrupt", "30m"), WallTime(90min));
}

TEST(Patches, OtherTaintsAreKeptAndAnEvictionIsNeverForced) {
  const json node = R"({"metadata": {"resourceVersion": "7"}, "spec": {"taints": [{"key": "theirs"}]}})"_json;
  PressureMarks marks;
  marks[Pressure::kDisk].taint_effect = "NoSchedule";
  const json tainted = json::parse(taint_patch(node, marks));
  EXPECT_EQ(parse_node(tainted).marks, marks);
  EXPECT_EQ(json::parse(taint_patch(tainted, {})), node);
  EXPECT_EQ(json::parse(eviction_object(pod_with({}), 0s))["deleteOptions"],
            R"({"gracePeriodSeconds": 1, "preconditions": {"uid": "uid"}})"_json);
}

TEST(Patches, TheDisruptionAloneLeavesThePhase) {
  EXPECT_FALSE(json::parse(disruption_patch("u", "why", {}))["status"].contains("phase"));
  EXPECT_EQ(json::parse(evicted_patch("u", "why", {}))["status"]["phase"], "Failed");
}

TEST(Pods, OnlyOurOwnDisruptionIsOursToWithdraw) {
  const auto disrupted = [](const char* message) {
    return parsed(json{{"status", json::parse(disruption_patch("u", message, {}))["status"]}}.dump().c_str())
        .marked_disrupted;
  };
  EXPECT_TRUE(disrupted("Plimsoll chose this pod."));
  EXPECT_FALSE(disrupted("The node was low on resource: memory."));
}

TEST(Events, HaveAValidNameForTheLongestPodName) {
  const Event event{.namespace_name = "shop", .pod_name = std::string(200, 'a') + "-" + std::string(52, 'b')};
  const std::string name = json::parse(event_object(event, "node"))["metadata"]["name"];
  EXPECT_LE(name.size(), 253);
  EXPECT_EQ(name.find("-."), std::string::npos);
}

}  // namespace
}  // namespace plimsoll::kube
