#include <nlohmann/json.hpp>

#include "agent/cli/drain/evictions.h"
#include "agent/cli/drain/objects.h"
#include "tests/unit/support/api_server.h"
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

TEST(DrainObjects, AnyNewRuleInTheTemplateIsAChange) {
  for (const char* more :
       {R"({"topologySpreadConstraints": [{"topologyKey": "zone"}]})",
        R"({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}}})",
        R"({"containers": [{"name": "app", "ports": [{"hostPort": 80}]}]})",
        R"({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]})"}) {
    json controller;
    controller["spec"]["template"]["spec"] = json::parse(more);
    Needs needs;
    note_controller(controller, kPod, needs);
    EXPECT_THAT(needs.unforeseeable, ElementsAre(HasSubstr("template has changed"))) << more;
  }
}

TEST(DrainObjects, ASuccessorMayHaveTheSizeThatItsVpaAdvises) {
  const json replica_set = json::parse(
      R"({"metadata": {"ownerReferences": [{"kind": "Deployment", "name": "d", "controller": true}]}})");
  const std::vector<json> vpas(1, json::parse(R"({"metadata": {"namespace": "shop"},
    "spec": {"targetRef": {"kind": "Deployment", "name": "d"}},
    "status": {"recommendation": {"containerRecommendations": [{"containerName": "app", "target": {"cpu": "2"}}]}}})"));
  json pod = kPod;
  pod["metadata"]["annotations"]["plimsoll.io/vpa"] = "d";
  Needs needs = parse_needs(pod);
  note_vpas(vpas, replica_set, pod, needs);
  EXPECT_EQ(needs.most.at("cpu"), 2110);
  EXPECT_THAT(needs.unmodelled, IsEmpty());
  note_vpas({}, replica_set, pod, needs);
  EXPECT_THAT(needs.unmodelled, ElementsAre(HasSubstr("VPA")));
}

TEST(DrainEvictions, ANodeWaitsForTheOneBeforeIt) {
  FakeApiServer server;
  server.http.Post(".*", [](const httplib::Request&, httplib::Response& response) { response.status = 429; });
  kube::Http api(server.start());
  const Pod first{.namespace_name = "shop", .name = "first", .node = 0};
  const Pod second{.namespace_name = "shop", .name = "second", .node = 1};
  const auto done =
      evict(api, {.nodes = {{"a"}, {"b"}}}, {&first, &second}, {.timeout = 300ms}, [](const Eviction&) {});
  EXPECT_EQ(done.at(1).stage, Eviction::kNotAsked);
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

TEST(DrainEvictions, NameTheUidOutlastAnErrorAndGoOnPastARefusal) {
  std::atomic<int> tries = 0;
  FakeApiServer server;
  server.http.Post("/api/v1/namespaces/shop/pods/denied/eviction",
                   [](const httplib::Request&, httplib::Response& response) { response.status = 403; });
  server.http.Post("/api/v1/namespaces/shop/pods/web/eviction", [&tries](const httplib::Request& request,
                                                                         httplib::Response& response) {
    EXPECT_EQ(json::parse(request.body)["deleteOptions"].dump(), R"({"preconditions":{"uid":"old"}})");
    response.status = ++tries == 1 ? 503 : 201;
  });
  server.http.Get("/api/v1/pods", [&tries](const httplib::Request&, httplib::Response& response) {
    json pod = kPod;
    pod["metadata"]["uid"] = tries < 2 ? "old" : "successor";
    const json list = {{"metadata", {{"resourceVersion", "1"}}}, {"items", json::array({pod})}};
    response.set_content(list.dump(), "application/json");
  });
  kube::Http api(server.start());
  const Pod denied{.namespace_name = "shop", .name = "denied", .uid = "other", .node = 0};
  const Pod web{.namespace_name = "shop", .name = "web", .uid = "old", .node = 0, .qos = Qos::kGuaranteed};

  const auto done =
      evict(api, {.nodes = {{"node"}}}, {&denied, &web}, {.timeout = 60s}, [](const Eviction&) {});
  EXPECT_EQ(done.at(0).stage, Eviction::kFailed);
  EXPECT_THAT(done.at(0).why, HasSubstr("403"));
  EXPECT_EQ(done.at(1).stage, Eviction::kGone);
  EXPECT_EQ(tries, 2);
}

}  // namespace
}  // namespace plimsoll::drain
