#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "agent/aggregator/cluster/objects.h"
#include "agent/aggregator/webhook/admission.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::aggregator {
namespace {

using nlohmann::json;

kube::Vpa vpa_with(const char* spec) {
  json object =
      R"({"metadata": {"name": "v"}, "spec": {"targetRef": {"kind": "Deployment", "name": "web"}}})"_json;
  object["spec"].update(json::parse(spec));
  return kube::parse_vpa(object);
}

TEST(VpaObject, ReadsPoliciesAndItsOwnStatusBack) {
  const kube::Vpa vpa =
      vpa_with(R"({"recommenders": [{"name": "default"}], "resourcePolicy": {"containerPolicies": [
      {"containerName": "*", "minAllowed": {"cpu": 1}, "maxAllowed": {"memory": "1Gi"}},
      {"containerName": "proxy", "controlledResources": []}]}})");
  EXPECT_EQ(vpa.problem, "");
  EXPECT_EQ(vpa.recommender, "");
  EXPECT_EQ(vpa.mode, kube::UpdateMode::kRecreate);
  EXPECT_EQ(vpa.policy_for("app").allowed({5_mCPU, 2_GiB}), (Amounts{1000_mCPU, 1_GiB}));
  EXPECT_EQ(vpa.policy_for("proxy").allowed({5_mCPU, 2_GiB}), Amounts{});

  const kube::VpaStatus status{{{"app", {.target = {5_mCPU, 1_GiB}, .upper = {.memory = 2_GiB}}}},
                               {{"Capped", {true, "why", WallTime(1h)}}}};
  EXPECT_EQ(kube::parse_vpa(json::parse(kube::status_patch(vpa, status))).status, status);
}

TEST(VpaObject, NamesWhatMakesNoSense) {
  for (
      const auto& [spec, problem] : std::map<const char*, const char*>{
          {R"({"targetRef": null})", "targetRef"},
          {R"({"updatePolicy": {"updateMode": "Sometimes"}})", "Sometimes"},
          {R"({"updatePolicy": {"updateMode": false}})", "wrong type"},
          {R"({"startupBoost": {"cpu": {"type": "Factor"}}})", "factor"},
          {R"({"resourcePolicy": {"containerPolicies": [{"maxAllowed": {"cpu": "-1"}}]}})", "maxAllowed.cpu"},
          {R"({"resourcePolicy": {"containerPolicies": [{"minAllowed": {"cpu": 2}, "maxAllowed": {"cpu": 1}}]}})",
           "above"}}) {
    EXPECT_THAT(vpa_with(spec).problem, HasSubstr(problem));
  }
}

TEST(ClusterObjects, TheStockVpaIsKnownByItsImages) {
  const auto rival = [](const char* image, const char* phase = "Running") {
    json pod;
    pod["spec"]["containers"][0]["image"] = image;
    pod["status"]["phase"] = phase;
    return cluster::parse_rival_pod(pod);
  };
  EXPECT_TRUE(rival("example.com:5000/autoscaling/vpa-recommender:1.7.1").value().recommends);
  EXPECT_FALSE(rival("vpa-updater@sha256:00").value().recommends);
  EXPECT_FALSE(rival("vpa-updater:1", "Pending"));
  EXPECT_FALSE(rival("example.com/vpa-updater/web:1"));
}

TEST(Admission, PatchesSingleValuesAndAlwaysAllows) {
  json review =
      R"({"request": {"uid": "u", "operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": "shop",
      "object": {"metadata": {}, "spec": {"containers": [
          {"name": "gpu", "resources": {"limits": {"example.com/gpu": "1"}}}, {"name": "app"}]}}}})"_json;
  const auto size = [](const cluster::Blueprint& pod) {
    const Resources resources{.cpu = {5_mCPU, 10_mCPU}};
    return vpa::NewPod{{{"gpu", resources}, {"app", resources}}, {{"a/b", pod.pod.namespace_name}}};
  };
  const auto answer = [&] {
    return json::parse(webhook::answer_review(review.dump(), size).value())["response"];
  };
  std::string patch;
  ASSERT_TRUE(absl::Base64Unescape(answer()["patch"].get<std::string>(), &patch));
  EXPECT_EQ(review["request"]["object"].patch(json::parse(patch)), R"({
      "metadata": {"annotations": {"a/b": "shop"}}, "spec": {"containers": [
          {"name": "gpu", "resources": {"limits": {"example.com/gpu": "1", "cpu": "10m"}, "requests": {"cpu": "5m"}}},
          {"name": "app", "resources": {"limits": {"cpu": "10m"}, "requests": {"cpu": "5m"}}}]}})"_json);

  review["request"]["object"]["spec"]["containers"][0]["name"] = 7;
  EXPECT_EQ(answer(), R"({"uid": "u", "allowed": true})"_json);
  for (const std::string& text :
       {std::string("{"), std::string("[]"), std::string(100'000, '[') + std::string(100'000, ']')})
    EXPECT_FALSE(webhook::answer_review(text, size).ok());
}

TEST(Admission, TheBundleKeepsAFewOtherReplicasAuthorities) {
  json configuration =
      R"({"webhooks": [{"name": "w", "clientConfig": {"service": {"name": "a", "namespace": "b"}}}]})"_json;
  json& bundle = configuration["webhooks"][0]["clientConfig"]["caBundle"];
  const auto pem = [](int number) { return fmt::format("-----BEGIN {}\n", number); };
  for (int replica = 1; replica <= 6; ++replica) {
    const auto registration = webhook::read_registration(configuration.dump(), pem(replica)).value();
    EXPECT_THAT(registration.hosts, ElementsAre("a.b.svc"));
    bundle = json::parse(registration.patch)["webhooks"][0]["clientConfig"]["caBundle"];
  }
  EXPECT_EQ(bundle, absl::Base64Escape(pem(6) + pem(5) + pem(4) + pem(3)));
  EXPECT_EQ(webhook::read_registration(configuration.dump(), pem(4)).value().patch, "");
}

}  // namespace
}  // namespace plimsoll::aggregator
