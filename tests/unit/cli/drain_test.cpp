#include <nlohmann/json.hpp>

#include "agent/cli/drain/objects.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::drain {
namespace {

using nlohmann::json;

const json kPod = json::parse(R"({
  "metadata": {"name": "web", "namespace": "shop", "ownerReferences": [
    {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true}]},
  "spec": {
    "overhead": {"cpu": "10m"},
    "initContainers": [
      {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "100m", "memory": "1Ki"}}},
      {"name": "setup", "resources": {"requests": {"memory": "4Ki"}}}],
    "containers": [{"name": "app", "resources": {"requests": {"cpu": "200m", "memory": "1Ki"}}}]},
  "status": {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "900m"}}}]}})");

TEST(DrainObjects, ARunningPodHoldsTheLargerOfItsSizesAndItsSuccessorMayHaveTheTemplates) {
  EXPECT_EQ(parse_pod(kPod).requests, (Requests{{"cpu", 1010}, {"memory", 5 << 10}, {"pods", 1}}));
  json controller;
  controller["spec"]["template"] = kPod;
  controller["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "500m";
  Needs needs = parse_needs(kPod);
  note_controller(controller, kPod, needs);
  EXPECT_EQ(needs.least.at("cpu"), 310);
  EXPECT_EQ(needs.most.at("cpu"), 610);
  EXPECT_THAT(needs.unforeseeable, IsEmpty());

  controller["spec"]["template"]["spec"]["nodeSelector"]["disk"] = "ssd";
  note_controller(controller, kPod, needs);
  EXPECT_THAT(needs.unforeseeable, ElementsAre(HasSubstr("template has changed")));
}

TEST(DrainObjects, ADaemonSetOfAnotherGroupIsNotKubernetesOwn) {
  json pod = kPod;
  pod["metadata"]["ownerReferences"][0].update(
      {{"apiVersion", "apps.example.com/v1"}, {"kind", "DaemonSet"}});
  EXPECT_EQ(parse_pod(pod).controller, "DaemonSet.apps.example.com/web");
  EXPECT_FALSE(parse_pod(pod).is_of("DaemonSet"));
}

TEST(DrainObjects, AnOldZoneLabelBindsOnlyNodesThatHaveAZone) {
  Needs needs;
  note_volume(json::parse(R"({"metadata": {"labels": {"failure-domain.beta.kubernetes.io/zone": "a__b"}}})"),
              "data", needs);
  const NodeRule& rule = needs.volume_rules.at(0);
  EXPECT_TRUE(rule.admits({.labels = {{"topology.kubernetes.io/zone", "b"}}}));
  EXPECT_FALSE(rule.admits({.labels = {{"topology.kubernetes.io/zone", "c"}}}));
  EXPECT_TRUE(rule.admits({}));
}

}  // namespace
}  // namespace plimsoll::drain
